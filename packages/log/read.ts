import { DeadheatError, rolledBack } from '../protocol/errors.js';
import type { Cursor, Frame, LogRead, Page } from '../protocol/generated/deadheat/v1/log.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';
import { type Head, liveHead, pastTheEnd } from './head.js';
import type { Log } from './log.js';
import type { Excerpt } from './snapshot.js';

const PAGE_BYTES_MAX = 2 * 1_048_576;
const NO_BYTES = Buffer.alloc(0);

/** The frames from a cursor on. A read that may wait returns as soon as there is one. */
export async function read(log: Log, request: LogRead, lifetime: Lifetime): Promise<Page> {
  const { world } = log;
  const { cursor } = request;
  const bytesMax = Math.min(request.bytesMax || PAGE_BYTES_MAX, PAGE_BYTES_MAX);
  const deadline = world.elapsed() + Math.min(request.waitMs, LIMITS.waitMs);
  for (;;) {
    // The last look goes to the store, which makes up for a hint that was lost.
    const afterMs = deadline - world.elapsed();
    const waiting = cursor !== undefined && afterMs >= 1;
    const cached = waiting ? log.cached(cursor.offset) : undefined;
    const usable = cached && linksUp(cursor!, cached);
    const page = pageOf(usable ? cached : await log.load({ after: cursor?.offset ?? 0, bytesMax }), request, bytesMax);
    if (!waiting || page.next!.offset > cursor.offset) return page;
    if (!log.stale && log.head?.end === page.end) await log.changes.wait(lifetime, { world, afterMs });
    lifetime.throwIfEnded();
  }
}

/** Throws if the log no longer has the history that a reader saw. */
export async function checkHistory(log: Log, cursor: Cursor): Promise<void> {
  const { offset, link } = cursor;
  const cached = log.cached(offset);
  if (link === undefined || (cached && linksUp(cursor, cached))) return;
  const excerpt = await log.load({ after: offset, bytesMax: 1 });
  if (offset > liveHead(excerpt.head).end || !linksUp(cursor, excerpt)) throw lostBefore(offset);
}

function lostBefore(offset: number): DeadheatError {
  return rolledBack(`it lacks what was read before offset ${offset}`);
}

function pageOf(excerpt: Excerpt, request: LogRead, bytesMax: number): Page {
  const head = liveHead(excerpt.head);
  const cursor = request.cursor ?? { offset: head.start };
  checkCursor(cursor, head, excerpt);

  const frames: Frame[] = [];
  let bytes = 0;
  for (const frame of excerpt.frames) {
    if (bytes >= bytesMax) break;
    frames.push(frame.token!.writer === request.omitWriter ? { ...frame, batch: NO_BYTES } : frame);
    bytes += frame.batch.length;
  }
  const last = frames.at(-1);
  const offset = frames.length < excerpt.frames.length ? last!.end : excerpt.through;
  const link = offset === head.end ? head.link : offset === last?.end ? last.link : undefined;
  const compactedSeen = Math.min(cursor.compactedSeen ?? Infinity, head.compactedTo);
  return { frames, next: { offset, link, compactedSeen }, start: head.start, end: head.end, wholeFrom: head.wholeFrom };
}

function checkCursor(cursor: Cursor, head: Head, excerpt: Excerpt): void {
  const { offset } = cursor;
  if (offset > head.end && cursor.link === undefined) throw pastTheEnd(offset, head.end);
  if (offset > head.end || !linksUp(cursor, excerpt)) throw lostBefore(offset);
  if (offset < head.start) {
    const cause = `Retention has removed offsets ${offset} to ${head.start - 1}.`;
    throw new DeadheatError('RECORDS_EXPIRED', `${cause} Read from ${head.start}.`);
  }
  if (head.tombstoneHorizon > Math.max(offset, cursor.compactedSeen ?? Infinity)) {
    const cause = `Compaction has removed tombstones after offset ${offset}, so this reader may have missed a deletion.`;
    throw new DeadheatError('RESYNC', `${cause} Forget what was read, and read again from the start.`);
  }
}

/** Whether the log still has the history that the reader saw, as far as its frames can show. */
function linksUp({ offset, link }: Cursor, { head, frames: [first] }: Excerpt): boolean {
  if (link === undefined) return true;
  if (offset === head?.end) return link === head.link;
  if (!first || first.offset > offset) return true;
  return link === (first.offset === offset ? first.previousLink : first.link);
}
