import { DeadheatError } from '../protocol/errors.js';
import type { Frame, Token } from '../protocol/generated/deadheat/v1/log.js';
import { type Draft, linkAfter } from './draft.js';
import { liveHead } from './head.js';
import { otherBytes } from './incoming.js';
import { COMMIT_BYTES_MAX, type Log } from './log.js';

/** The link still proves what was written after compaction has thinned the batch. */
export function isWrite(frame: Frame, token: Token, checksum: number): boolean {
  if (frame.token!.writer !== token.writer || frame.token!.sequence !== token.sequence) return false;
  if (frame.link !== linkAfter(frame.previousLink, token, checksum)) throw otherBytes(token);
  return true;
}

/** Compaction spares the frames of pinned tokens; retention does not. */
export async function frameAt(log: Log, offset: number): Promise<{ frame: Frame | undefined; pinsKept: boolean }> {
  const { head, frames } = log.cached(offset) ?? (await log.load({ after: offset, bytesMax: 1 }));
  const frame = frames[0] && frames[0].offset <= offset ? frames[0] : undefined;
  return { frame, pinsKept: offset >= liveHead(head).start };
}

/** Whether the frames in memory, the draft's among them, prove that a writer has stored nothing from an offset on. */
export function isAbsentSince(log: Log, draft: Draft, writer: string, from: number): boolean {
  let at = from;
  for (const frame of [...(log.cached(from)?.frames ?? []), ...draft.frames]) {
    if (frame.offset > at || frame.token!.writer === writer) return false;
    at = Math.max(at, frame.end);
  }
  return at === draft.head.end;
}

/** Looks for a write in a range of offsets, and admits it when cleaning may have removed the evidence. */
export async function findWrite(
  log: Log,
  token: Token,
  checksum: number,
  from: number,
  to: number,
): Promise<Frame | undefined> {
  let certain = true;
  for (let at = from; at < to; ) {
    const { head, frames, through } = log.cached(at) ?? (await log.load({ after: at, bytesMax: COMMIT_BYTES_MAX }));
    const holesAreHarmless = at >= liveHead(head).start && token.pinned;
    for (const frame of frames) {
      if (isWrite(frame, token, checksum)) return frame;
      if (frame.offset > at && at < to) certain &&= holesAreHarmless;
      at = frame.end;
    }
    if (at < Math.min(through, to)) certain &&= holesAreHarmless;
    at = frames.length === 0 && through <= at ? to : through;
  }
  if (certain) return undefined;
  const cause = 'The log has been cleaned since this write was first sent, and can no longer tell if it was stored.';
  throw new DeadheatError('OUTCOME_UNKNOWN', `${cause} Read the queue to find out before you send it again.`);
}
