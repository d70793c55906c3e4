import type { Head } from '../../../packages/protocol/generated/deadheat/v1/stored.js';
import type { Simulation } from '../world/simulation.js';
import type { History } from './ledger.js';
import { isSame, type StoredRecord } from './stored.js';

/** A cleaning commit may only remove records, and needs a reason for each. */
export function checkCleaning(sim: Simulation, history: History, before: Head, left: readonly StoredRecord[]): void {
  const kept: StoredRecord[] = [];
  for (const record of history.present) {
    const next = left[kept.length];
    if (next && isSame(record, next) && record.offset >= history.head.start) {
      kept.push(record);
      continue;
    }
    const objection = objectionToRemoving(record, history, before, kept, sim.trueTime + sim.skewMsMax);
    sim.check(!objection, () => `Cleaning removed offset ${record.offset} of ${history.id}, ${objection}.`);
  }
  sim.check(kept.length === left.length, () => `Cleaning changed, revived or stranded a record of ${history.id}.`);
  history.present = kept;
}

function objectionToRemoving(
  { offset, key, value, timestamp }: StoredRecord,
  { head, records }: History,
  before: Head,
  keptBefore: readonly StoredRecord[],
  latestClock: number,
): string | undefined {
  const { compact, retentionMs = Infinity, retentionBytes } = head.policy!;
  // A hold that was taken in this very commit may have come after the cleaning.
  const hold = head.holds.find(({ cursor, epoch }) => epoch <= before.holdEpoch && cursor!.offset <= offset);
  if (hold) return `which "${hold.name}" holds`;
  if (offset >= head.active!.start) return 'which is in the active segment';
  if (offset < head.start) {
    return retentionBytes !== undefined || timestamp + retentionMs < latestClock ? undefined : 'which has not expired';
  }
  if (!compact) return 'though the log is not compacted';
  if (records.some((later) => later.key === key && later.offset > offset)) return undefined;
  if (value !== null) return `the last value of key ${key}`;
  return keptBefore.some((earlier) => earlier.key === key) ? `which brings key ${key} back` : undefined;
}
