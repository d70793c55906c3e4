import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { DeadheatError } from '../../packages/protocol/errors.js';
import { closingQuote } from '../../packages/protocol/json-read.js';
import { LIMITS, tooMany } from '../../packages/protocol/limits.js';
import { SMALL_BYTES } from '../../packages/runtime/allowance.js';
import { capacity } from '../../packages/runtime/capacity.js';
import { tooManyItems } from '../../packages/runtime/request-decoder.js';
import { Traffic } from '../../packages/runtime/traffic.js';

/** A gateway that is full must not pass for dead. */
const VITAL_ROUTES = new Set(['/healthz', '/readyz', '/metrics']);
/** What a body of unknown length is taken for, until it turns out longer. */
const CHUNKED_BYTES = 131_072;

declare module 'fastify' {
  interface FastifyRequest {
    /** Absent for a request that was not admitted, or needs no admission. */
    traffic: Traffic | undefined;
  }
}

/** Keeps HTTP requests within the process's capacity. One that waits for room is not read, which slows its sender. */
export function admitRequests(app: FastifyInstance): void {
  app.server.maxConnections = LIMITS.connections;
  app.decorateRequest('traffic', undefined);
  app.addHook('preParsing', (request, reply, _body, done) => {
    const { url = '' } = request.routeOptions;
    if (VITAL_ROUTES.has(url) || request.raw.socket.destroyed) return done();
    const seats = url.endsWith('/events') ? capacity.subscribers : capacity.calls;
    const refusal = seats.take();
    if (refusal) return done(refusal);
    const traffic = trafficOf(request, done);
    onClosed(reply, () => {
      seats.leave();
      traffic.close();
    });
  });
  app.addHook('preValidation', ({ body }, _reply, done) => {
    const { records } = (body ?? {}) as { records?: unknown };
    done(Array.isArray(records) && records.length > LIMITS.requestItems ? tooManyItems() : undefined);
  });
  app.addHook('onSend', ({ traffic }, reply, payload, done) => {
    traffic?.dropRequest();
    traffic?.unread((payload as string | Buffer | undefined)?.length ?? 0);
    if (reply.statusCode === 503) reply.header('retry-after', '1');
    done();
  });
}

/** Calls `begin` when there is room to read the body, or none will come. */
function trafficOf(request: FastifyRequest, begin: (error?: DeadheatError) => void): Traffic {
  const { raw, headers } = request;
  const declared = Number(headers['content-length'] ?? 0);
  // Fastify refuses one that is too long without reading it.
  let expected = headers['transfer-encoding'] ? CHUNKED_BYTES : declared > LIMITS.requestBytes ? 0 : declared;
  let [begun, received] = [false, 0];
  const take = ({ length }: Buffer): void => {
    received += length;
    traffic.received(length);
    if (received <= expected || expected === LIMITS.requestBytes) return;
    expected = LIMITS.requestBytes;
    traffic.expect(expected);
  };
  const resume = (): void => {
    if (!begun) {
      begun = true;
      if (expected > SMALL_BYTES) raw.on('data', take).once('end', () => traffic.arrived(received));
      begin();
    }
    raw.resume();
  };
  const refuse = (error: DeadheatError): void => {
    // Once Fastify's parser is reading, it takes errors from the stream.
    if (begun) raw.emit('error', error);
    else begin(error);
    raw.resume();
  };
  const line = { pause: () => raw.pause(), resume, refuse, hangUp: () => raw.socket.destroy() };
  const traffic = new Traffic(line, capacity.plainRequests);
  request.traffic = traffic;
  if (expected > SMALL_BYTES) traffic.expect(expected);
  if (!traffic.paused) resume();
  return traffic;
}

/** A response that waits behind another on its connection is not told when that connection ends. */
function onClosed({ raw, request }: FastifyReply, listener: () => void): void {
  const { socket } = request.raw;
  const closed = (): void => {
    raw.off('close', closed);
    socket.off('close', closed);
    listener();
  };
  raw.on('close', closed);
  if (!raw.socket && !raw.writableFinished) socket.setMaxListeners(0).on('close', closed);
}

/** Two characters can stand for an object of sixty bytes, so they are counted before any is made. */
export function checkObjectCount(json: string): void {
  if (json.length <= 2 * LIMITS.jsonObjects) return;
  for (let at = 0, objects = 0; at >= 0 && at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = closingQuote(json, at);
    if (at < 0) return;
    if ((character === '{' || character === '[') && ++objects > LIMITS.jsonObjects)
      throw tooMany('objects and arrays in one body', LIMITS.jsonObjects, 'Send less at once.');
  }
}
