import { type Policy, Survey, type Survey_Tombstone as Tombstone } from '../../protocol/generated/deadheat/v1/log.js';
import type { Lifetime } from '../../protocol/lifetime.js';
import { type Head, liveHead } from '../head.js';
import type { Log } from '../log.js';
import { LastOffsets } from './last-offsets.js';
import { startAfterRetention } from './retention.js';
import { newestTimestampIn, offsetIn, paceBeside, type Run, scan } from './scan.js';

const LISTED_MAX = 100;

/** Reads a whole log to describe it, and to say what a proposed policy would remove. */
export async function survey(log: Log, proposed: Policy | undefined, lifetime: Lifetime): Promise<Survey> {
  const stored = liveHead((await log.load()).head);
  const reading = { log, pace: paceBeside(log, lifetime), now: Math.max(log.world.now(), stored.time) };
  // The active segment closes before long, so a warning must count it too.
  const allClosed = { ...stored, active: { ...stored.active, start: stored.end } };
  const newStart = proposed ? await startAfterRetention(reading, allClosed, proposed, Infinity) : stored.start;

  const found = Survey.create();
  const last = new LastOffsets(log.world);
  const deleted = new Set<string>();
  for await (const run of scan(log, stored.start, stored.end, reading.pace)) {
    countSegment(found, run, stored);
    if (run.segment < newStart && offsetIn(run, run.first) < newStart) found.doomedRecords += run.stop - run.first;
    if (last.full) continue;
    last.add(run, (index, superseded) => {
      const key = run.batch.keyAt(index)!;
      if (proposed?.compact && superseded !== undefined && superseded >= newStart) found.doomedRecords++;
      if (!run.batch.isNull(index)) return void deleted.delete(key);
      deleted.add(key);
      if (++found.tombstoneCount <= LISTED_MAX)
        found.tombstones.push(tombstone(key, offsetIn(run, index), stored, reading.now));
    });
  }
  if (last.full) return found;
  for (const [key, offset] of last) {
    if (offset < newStart && !deleted.has(key) && ++found.vanishingKeyCount <= LISTED_MAX)
      found.vanishingKeys.push(key);
  }
  return { ...found, keys: last.size - deleted.size };
}

/** Past the limit, the list keeps the oldest segments and the newest. */
function countSegment(found: Survey, run: Run, head: Head): void {
  const start = Math.max(run.segment, head.start);
  if (found.segments.at(-1)?.start !== start) {
    if (++found.segmentCount > LISTED_MAX) found.segments.pop();
    const active = run.segment >= head.active.start;
    found.segments.push({ start, end: start, records: 0, bytes: 0, newestTimestamp: newestTimestampIn(run), active });
  }
  const segment = found.segments.at(-1)!;
  segment.end = offsetIn(run, run.stop - 1) + 1;
  segment.records += run.stop - run.first;
  segment.bytes += Math.round(run.bytes);
  segment.newestTimestamp = Math.max(segment.newestTimestamp, newestTimestampIn(run));
}

function tombstone(key: string, offset: number, head: Head, now: number): Tombstone {
  const mark = head.tombstoneMarks.find(({ below }) => offset < below);
  return { key, offset, leftMs: mark && Math.max(0, mark.foundAt + head.policy.tombstoneRetentionMs - now) };
}
