import { Batch } from '../../protocol/batch.js';
import type { Frame } from '../../protocol/generated/deadheat/v1/log.js';
import type { Pace } from '../../protocol/pace.js';
import { PIN_LIFE_MS } from '../../protocol/policy.js';
import { thinBatch } from '../../protocol/thin-batch.js';
import { cleanableBelow, type Head, liveHead } from '../head.js';
import { COMMIT_BYTES_MAX, type Log } from '../log.js';
import type { OpenedBlob } from '../snapshot.js';
import { CHUNK_BYTES, offsetIn, type Run, runsOf } from './scan.js';

/** One pass of the cleaner over a log. */
export interface Pass {
  readonly log: Log;
  readonly pace: Pace;
  readonly now: number;
  readonly removed: { records: number; bytes: number };
}

export interface Sweep {
  /** The head that the sweep was planned on. */
  readonly head: Head;
  /** Records from this offset on are left alone. */
  readonly below: number;
  /** Adds the indexes of the run's surviving records. */
  sift(run: Run, kept: number[]): void;
  /** Whether a frame with a pinned token outlives its records. */
  readonly sparesPins: boolean;
  /** What else each commit changes in the head. */
  alongside(head: Head, chunk: Chunk): Partial<Head>;
}

/** What is left of some neighbouring blobs. */
export interface Chunk {
  readonly frames: Frame[];
  through: number;
  removedRecords: number;
  removedBytes: number;
  /** One past the last tombstone that was removed. */
  tombstoneHorizon: number;
}

/**
 * Rewrites a log from its start, a chunk to a commit, and gives the bytes that are left below the sweep's limit. It gives
 * nothing if a hold or a new policy stopped it. Going in order means that a tombstone never goes before the value it hid.
 */
export async function sweep(pass: Pass, plan: Sweep): Promise<number | undefined> {
  let keptBytes = 0;
  for (let after = plan.head.start; after < plan.below; ) {
    const snapshot = await pass.log.load({ after, bytesMax: CHUNK_BYTES });
    const { cleanings } = liveHead(snapshot.head);
    const blobs = blobsToRewrite(snapshot.blobs, plan.below);
    if (blobs.length === 0) break;
    const chunk = await sift(pass, plan, blobs);
    if (chunk.removedBytes !== 0 || chunk.removedRecords > 0 || blobs.length > 1) {
      const outcome = await commit(pass, plan, chunk, after, cleanings);
      if (outcome === 'stopped') return undefined;
      if (outcome === 'overtaken') continue;
      pass.removed.records += chunk.removedRecords;
      pass.removed.bytes += Math.max(0, chunk.removedBytes);
    }
    for (const frame of chunk.frames) {
      const share = Math.min(1, Math.max(0, plan.below - frame.offset) / (frame.end - frame.offset));
      keptBytes += Math.floor(frame.batch.length * share);
    }
    after = chunk.through;
  }
  return keptBytes;
}

function blobsToRewrite(blobs: readonly OpenedBlob[], below: number): OpenedBlob[] {
  let bytes = 0;
  return blobs.filter((blob, index) => {
    bytes += blob.size;
    // Thinning can add a column of offsets, so a commit needs room to spare.
    return blob.frames[0]!.offset < below && (index === 0 || bytes <= COMMIT_BYTES_MAX / 2);
  });
}

async function sift(pass: Pass, plan: Sweep, blobs: readonly OpenedBlob[]): Promise<Chunk> {
  const chunk: Chunk = {
    frames: [],
    through: blobs.at(-1)!.number,
    removedRecords: 0,
    removedBytes: 0,
    tombstoneHorizon: 0,
  };
  for (const frame of blobs.flatMap((blob) => blob.frames)) {
    const batch = new Batch(frame.batch);
    const kept: number[] = [];
    for (const run of runsOf(frame, batch, 0, plan.below)) {
      await pass.pace.breathe();
      let next = kept.length;
      plan.sift(run, kept);
      for (let index = run.first; index < run.stop; index++) {
        if (kept[next] === index) next++;
        else if (batch.isNull(index)) chunk.tombstoneHorizon = offsetIn(run, index) + 1;
      }
    }
    for (let index = batch.indexFrom(plan.below - frame.offset); index < batch.count; index++) kept.push(index);

    const pinned = plan.sparesPins && frame.token!.pinned && frame.appendedAt + 2 * PIN_LIFE_MS > pass.now;
    const stays = kept.length > 0 || pinned || frame.end > plan.below;
    const left = !stays ? undefined : kept.length === batch.count ? frame.batch : thinBatch(batch, kept);
    if (left) chunk.frames.push({ ...frame, batch: left });
    chunk.removedRecords += batch.count - kept.length;
    chunk.removedBytes += frame.batch.length - (left?.length ?? 0);
  }
  return chunk;
}

function commit(
  pass: Pass,
  plan: Sweep,
  chunk: Chunk,
  after: number,
  cleanings: number,
): Promise<'done' | 'overtaken' | 'stopped'> {
  return pass.log.change({
    bytes: chunk.frames.reduce((bytes, frame) => bytes + frame.batch.length + 128, 0),
    apply(draft) {
      const { head } = draft;
      if (cleanableBelow(head) < plan.below || head.policy.revision !== plan.head.policy.revision) return 'stopped';
      if (head.cleanings !== cleanings) return 'overtaken';
      draft.replace({ after, through: chunk.through }, chunk.frames);
      draft.update({
        records: head.records - chunk.removedRecords,
        bytes: head.bytes - chunk.removedBytes,
        ...plan.alongside(head, chunk),
      });
      return 'done';
    },
  });
}
