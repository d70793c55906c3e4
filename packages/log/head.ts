import { DeadheatError } from '../protocol/errors.js';
import type { Hold, LogInfo, Policy } from '../protocol/generated/deadheat/v1/log.js';
import { type Head as HeadMessage, Head as HeadType } from '../protocol/generated/deadheat/v1/stored.js';
import { unwrap } from './envelope.js';

export type Head = HeadMessage & { policy: Policy; active: NonNullable<HeadMessage['active']> };

export function newHead(policy: Policy): Head {
  return { ...HeadType.create(), policy, active: { start: 0, bytes: 0, openedAt: 0 } };
}

export function decodeHead(bytes: Buffer): Head {
  return unwrap(HeadType, bytes, "The log's head") as Head;
}

export function liveHead(head: Head | undefined): Head {
  if (!head) throw new DeadheatError('LOG_NOT_FOUND', 'Its store has no such log. Check that it is the right store.');
  if (head.deleted) throw new DeadheatError('LOG_DELETED', 'It has been deleted.');
  return head;
}

export function slowestHold({ holds }: Head): Hold | undefined {
  return holds.reduce<Hold | undefined>((a, b) => (a && a.cursor!.offset <= b.cursor!.offset ? a : b), undefined);
}

/** Cleaning stays below this offset. */
export function cleanableBelow(head: Head): number {
  return Math.min(head.active.start, slowestHold(head)?.cursor?.offset ?? Infinity);
}

/** The share of the closed segments' bytes that no compaction has been through. */
export function dirtyRatio(head: Head): number {
  const closedBytes = head.bytes - head.active.bytes;
  if (head.compactedTo >= head.active.start || closedBytes <= 0) return 0;
  return Math.max(1, closedBytes - head.compactedBytes) / closedBytes;
}

export function infoOf(head: Head, now: number): LogInfo {
  const { start, end, records, bytes, holds, holdEpoch, policy } = head;
  return {
    start,
    end,
    records,
    bytes,
    holds,
    holdEpoch,
    policy,
    closedBelow: head.active.start,
    dirtyRatio: dirtyRatio(head),
    now: Math.max(now, head.time),
  };
}

export function pastTheEnd(offset: number, end: number): DeadheatError {
  return new DeadheatError('OFFSET_OUT_OF_RANGE', `Offset ${offset} is past the end. Use ${end} or less.`);
}
