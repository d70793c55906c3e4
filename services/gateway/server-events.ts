import { once } from 'node:events';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { writeJson } from '../../packages/protocol/json-write.js';
import type { Lifetime } from '../../packages/protocol/lifetime.js';
import { problemOf } from './problem.js';
import { lifetimeOf } from './route.js';

export const EVENTS_MEDIA = 'text/event-stream';

/** Keeps proxies from closing a quiet stream, and finds out a reader that has gone. */
const HEARTBEAT_MS = 15_000;
/** The levels that an event wraps a value in. */
const ENVELOPE_DEPTH = 2;

export interface ServerEvent {
  readonly event: string;
  /** One line. A reader that connects again sends the last one as Last-Event-ID. */
  readonly id?: string;
  readonly data: unknown;
}

/** For a route's `gives`. */
export function eventStream(events: string): z.ZodType {
  return z.string().describe(`Server-sent events, each with JSON data. ${events} \`problem\`: why the stream ends.`);
}

/**
 * Takes the next event only when the reader has room for it. A failure before the first is an ordinary error response,
 * so a source should give one at once.
 */
export async function sendEvents(
  reply: FastifyReply,
  source: (lifetime: Lifetime) => AsyncIterable<ServerEvent>,
): Promise<void> {
  const { raw } = reply;
  const { traffic } = reply.request;
  const lifetime = lifetimeOf(reply);
  const ended = new AbortController();
  lifetime.onEnd(() => ended.abort());
  try {
    for await (const event of source(lifetime)) {
      const text = textOf(event);
      if (!raw.headersSent) begin(reply, lifetime);
      if (reply.request.method === 'HEAD') break;
      if (raw.write(text)) continue;
      traffic?.unread(raw.writableLength);
      await once(raw, 'drain', ended);
      traffic?.unread(0);
    }
  } catch (error) {
    if (!raw.headersSent) throw error;
    // A gateway that is stopping just hangs up, and the reader carries on at another.
    if (!lifetime.ended) raw.write(textOf({ event: 'problem', data: problemOf(error) }));
  }
  if (!raw.headersSent) begin(reply, lifetime);
  lifetime.end();
  raw.end();
}

function begin(reply: FastifyReply, lifetime: Lifetime): void {
  const { raw } = reply.hijack();
  raw.writeHead(200, {
    'content-type': EVENTS_MEDIA,
    'cache-control': 'no-store',
    'x-accel-buffering': 'no',
    connection: 'close',
  });
  const heartbeat = setInterval(() => raw.writableNeedDrain || raw.write(':\n\n'), HEARTBEAT_MS);
  lifetime.onEnd(() => clearInterval(heartbeat));
}

/** JSON has no raw line break, so no value can end its event or forge another. */
function textOf({ event, id, data }: ServerEvent): string {
  const idLine = id === undefined ? '' : `id: ${id}\n`;
  return `event: ${event}\n${idLine}data: ${writeJson(data, 'event', -ENVELOPE_DEPTH)}\n\n`;
}
