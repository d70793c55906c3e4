import type { Policy } from '../../protocol/generated/deadheat/v1/log.js';
import type { Pace } from '../../protocol/pace.js';
import { cleanableBelow, type Head } from '../head.js';
import type { Log } from '../log.js';
import { newestTimestampIn, scan } from './scan.js';
import { type Pass, sweep } from './sweep.js';

export function retentionMayBeDue(head: Head): boolean {
  const { retentionMs, retentionBytes = Infinity } = head.policy;
  return cleanableBelow(head) > head.start && (retentionMs !== undefined || head.bytes > retentionBytes);
}

/**
 * Where a policy would have the log start, at or below `limit`. A segment goes when its newest record is too old, or when
 * the log is at its size without it.
 */
export async function startAfterRetention(
  { log, pace, now }: { log: Log; pace: Pace; now: number },
  head: Head,
  { retentionMs = Infinity, retentionBytes = Infinity }: Policy,
  limit: number,
): Promise<number> {
  let [start, segment, newest, bytesLeft] = [head.start, -1, -Infinity, head.bytes];
  for await (const run of scan(log, head.start, head.active.start, pace)) {
    if (run.segment !== segment) {
      if (run.segment > limit) return start;
      [start, segment, newest] = [Math.max(start, run.segment), run.segment, -Infinity];
    }
    newest = Math.max(newest, newestTimestampIn(run));
    bytesLeft -= run.bytes;
    if (newest >= now - retentionMs && bytesLeft < retentionBytes) return segment === -1 ? head.start : start;
  }
  return head.active.start <= limit ? head.active.start : start;
}

export async function applyRetention(pass: Pass, head: Head): Promise<void> {
  const start = await startAfterRetention(pass, head, head.policy, cleanableBelow(head));
  if (start === head.start) return;
  const startingAt = (current: Head, offset: number): Partial<Head> => ({
    start: Math.max(current.start, offset),
    compactedTo: Math.max(current.compactedTo, offset),
    wholeFrom: Math.max(current.wholeFrom, offset),
    tombstoneMarks: current.tombstoneMarks.filter((mark) => mark.below > offset),
  });
  await sweep(pass, {
    head,
    below: start,
    sparesPins: false,
    sift() {},
    alongside: (current, chunk) => ({
      ...startingAt(current, Math.min(start, chunk.through)),
      compactedBytes: Math.max(0, current.compactedBytes - Math.max(0, chunk.removedBytes)),
    }),
  });
}
