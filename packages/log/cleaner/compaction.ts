import type { Head_TombstoneMark as Mark } from '../../protocol/generated/deadheat/v1/stored.js';
import { cleanableBelow, dirtyRatio, type Head } from '../head.js';
import { LastOffsets } from './last-offsets.js';
import { offsetIn, scan } from './scan.js';
import { type Pass, sweep } from './sweep.js';

const MARKS_MAX = 32;

interface DirtyRange {
  readonly last: LastOffsets;
  below: number;
  bytes: number;
  hasTombstones: boolean;
  /** When the first record beyond it was appended. */
  nextAppendedAt: number | undefined;
}

export function compactionIsDue(head: Head, now: number): boolean {
  if (!head.policy.compact) return false;
  const dirty = cleanableBelow(head) > head.compactedTo && now - head.dirtySince >= head.policy.minLagMs;
  return (dirty && dirtyRatio(head) >= head.policy.minDirtyRatio) || isOverdue(head, now);
}

function isOverdue(head: Head, now: number): boolean {
  const lagging =
    cleanableBelow(head) > head.compactedTo && now - head.dirtySince >= (head.policy.maxLagMs ?? Infinity);
  return lagging || expiredTombstonesBelow(head, now) > 0;
}

/** A mark is set only by a finished pass, so every value that these tombstones hid is gone already. */
function expiredTombstonesBelow(head: Head, now: number): number {
  const expired = (mark: Mark): boolean => mark.foundAt + head.policy.tombstoneRetentionMs <= now;
  return head.tombstoneMarks.findLast((mark) => expired(mark) && mark.below <= cleanableBelow(head))?.below ?? 0;
}

/** Leaves each key's last record in the closed segments. Says whether the keys were too many for one pass. */
export async function compact(pass: Pass, head: Head, forced: boolean): Promise<{ more: boolean }> {
  const dirty = await surveyDirtyRange(pass, head);
  const expiredBelow = expiredTombstonesBelow(head, pass.now);
  const below = Math.max(dirty.below, expiredBelow);
  // Holds and the least lag can leave too little of the dirty part to pay for rewriting the clean part.
  const worthwhile = dirty.last.full || dirty.bytes >= head.policy.minDirtyRatio * (dirty.bytes + head.compactedBytes);
  const wanted = (forced || worthwhile) && below > head.compactedTo;
  if (!wanted && !isOverdue(head, pass.now)) return { more: false };

  const keptBytes = await sweep(pass, {
    head,
    below,
    sparesPins: true,
    sift(run, kept) {
      const { batch } = run;
      for (let index = run.first; index < run.stop; index++) {
        const offset = offsetIn(run, index);
        const expired = offset < expiredBelow && batch.isNull(index);
        const goes = batch.hasKey(index) && (expired || offset < (dirty.last.of(batch, index) ?? 0));
        if (!goes) kept.push(index);
      }
    },
    alongside: (current, chunk) => ({
      wholeFrom: Math.max(current.wholeFrom, below),
      // A tombstone that a later record supersedes hides nothing that the later record doesn't.
      tombstoneHorizon: Math.max(current.tombstoneHorizon, Math.min(chunk.tombstoneHorizon, expiredBelow)),
    }),
  });
  if (keptBytes === undefined) return { more: false };
  await recordPass(pass, dirty, expiredBelow, keptBytes);
  return { more: dirty.last.full };
}

async function surveyDirtyRange({ log, pace, now }: Pass, head: Head): Promise<DirtyRange> {
  const below = cleanableBelow(head);
  const dirty: DirtyRange = {
    last: new LastOffsets(log.world),
    below,
    bytes: 0,
    hasTombstones: false,
    nextAppendedAt: undefined,
  };
  for await (const run of scan(log, head.compactedTo, below, pace)) {
    if (dirty.last.full || run.frame.appendedAt + head.policy.minLagMs > now) {
      return { ...dirty, below: offsetIn(run, run.first), nextAppendedAt: run.frame.appendedAt };
    }
    dirty.bytes += run.bytes;
    dirty.last.add(run, (index) => {
      dirty.hasTombstones ||= run.batch.isNull(index);
    });
  }
  return dirty;
}

function recordPass({ log }: Pass, dirty: DirtyRange, expiredBelow: number, keptBytes: number): Promise<void> {
  return log.change({
    apply(draft) {
      const { head, now } = draft;
      const advances = dirty.below > head.compactedTo;
      const marks = head.tombstoneMarks.filter((mark) => mark.below > expiredBelow);
      if (advances && dirty.hasTombstones) marks.push({ below: dirty.below, foundAt: now });
      draft.update({ tombstoneMarks: marks.length > MARKS_MAX ? withoutClosest(marks) : marks });
      if (dirty.below >= head.compactedTo) draft.update({ compactedBytes: keptBytes });
      if (!advances) return;
      const dirtySince =
        dirty.nextAppendedAt ?? (dirty.below === head.active.start ? head.active.openedAt : head.dirtySince);
      draft.update({ compactedTo: dirty.below, wholeFrom: Math.max(head.wholeFrom, dirty.below), dirtySince });
    },
  });
}

/** The dropped mark's tombstones pass to the next, so they stay a little longer and never less long. */
function withoutClosest(marks: readonly Mark[]): Mark[] {
  const gaps = marks.slice(0, -1).map((mark, index) => marks[index + 1]!.foundAt - (marks[index - 1] ?? mark).foundAt);
  return marks.toSpliced(gaps.indexOf(Math.min(...gaps)), 1);
}
