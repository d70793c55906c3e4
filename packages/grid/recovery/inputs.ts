import { cursorAt, firstAppendedAfter } from '../../client/cursors.js';
import { holdIn } from '../../client/holds.js';
import type { Logs } from '../../client/logs.js';
import { type ErrorCode, hasCode } from '../../protocol/errors.js';
import type { Cursor, LogRef } from '../../protocol/generated/deadheat/v1/log.js';
import { unlessMissing } from './standing.js';

const MISFITS: ErrorCode[] = ['STORE_ROLLED_BACK', 'OFFSET_OUT_OF_RANGE', 'RECORDS_EXPIRED', 'RESYNC'];

/** Why a cursor no longer fits its log, and where its reader can go on. */
export interface Misfit {
  /** The log lacks what was read, or cleaning has removed records or tombstones that have yet to be read. */
  readonly kind: 'lost' | 'expired' | 'compacted';
  readonly resumeAt: Cursor;
  /** For what was lost: whether it begins at `resumeAt`. Otherwise it begins there or later. */
  readonly exact: boolean;
  /** The log's end. */
  readonly end: number;
}

export async function misfitOf(logs: Logs, log: LogRef, cursor: Cursor, holdName: string): Promise<Misfit | undefined> {
  const code = await logs.read(log, cursor, { bytesMax: 1 }).then(
    () => undefined,
    (error) => (hasCode(error, 'LOG_NOT_FOUND', ...MISFITS) ? error.code : Promise.reject(error)),
  );
  if (code === undefined) return undefined;
  const info = await unlessMissing(logs.call(log, 'describe', {}));
  if (!info) return { kind: 'lost', resumeAt: { offset: 0 }, exact: true, end: 0 };
  const { start, end } = info;
  const misfit = async (kind: Misfit['kind'], offset: number, exact = true): Promise<Misfit> => ({
    ...{ kind, exact, end },
    resumeAt: await cursorAt(logs, log, offset),
  });
  if (code === 'RECORDS_EXPIRED') return misfit('expired', start);
  if (code === 'RESYNC') return misfit('compacted', cursor.offset);

  const limit = Math.min(cursor.offset, end);
  if (cursor.appendedBy !== undefined) {
    const refilledFrom = await firstAppendedAfter(logs, log, cursor.appendedBy, [start, limit]);
    // The cursor doesn't fit, so a search that finds nothing new before it has been misled by a clock.
    if (refilledFrom < cursor.offset) return misfit('lost', refilledFrom);
  }
  // The hold was restored with the log, so the reader had at least got that far in what is left.
  return misfit('lost', Math.max(start, Math.min(limit, holdIn(info, holdName)?.cursor?.offset ?? 0)), false);
}
