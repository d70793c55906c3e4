import { Batch } from '../../protocol/batch.js';
import type { Frame } from '../../protocol/generated/deadheat/v1/log.js';
import type { Lifetime } from '../../protocol/lifetime.js';
import { Pace } from '../../protocol/pace.js';
import { liveHead } from '../head.js';
import type { Log } from '../log.js';

export const CHUNK_BYTES = 192 * 1_024;
const FIRST_CHUNK_BYTES = 4_096;
const RUN_RECORDS_MAX = 256;
/** Cleaning holds the event loop no longer than this, so that writers hardly notice it. */
const SLICE_MS = 0.25;
const REST_MS = 1;
const HEAVY_OFFSETS_PER_MS = 20;

/** Rests between slices for the sake of light writers' latency. Beside heavy writers, it must keep up instead. */
export function paceBeside(log: Log, lifetime: Lifetime): Pace {
  const { world } = log;
  const [startedAt, end] = [world.elapsed(), log.head?.end ?? 0];
  return new Pace(world, SLICE_MS, lifetime, () => {
    const written = (log.head?.end ?? end) - end;
    return written > 0 && written < HEAVY_OFFSETS_PER_MS * (world.elapsed() - startedAt) ? REST_MS : 0;
  });
}

/** Neighbouring records of one batch and one segment: the indexes from `first` up to `stop`. */
export interface Run {
  readonly frame: Frame;
  readonly batch: Batch;
  readonly first: number;
  readonly stop: number;
  /** The offset at which the segment starts. */
  readonly segment: number;
  /** The run's share of its batch's size. */
  readonly bytes: number;
}

export function offsetIn({ frame, batch }: Run, index: number): number {
  return frame.offset + batch.offsetAt(index);
}

/** Records that share an offset always share a run. */
export function* runsOf(frame: Frame, batch: Batch, from: number, to: number): Generator<Run> {
  const end = batch.indexFrom(to - frame.offset);
  for (let first = batch.indexFrom(from - frame.offset); first < end; ) {
    const offset = frame.offset + batch.offsetAt(first);
    const segment = offset - ((offset - frame.segment) % frame.segmentRecords);
    const stopOffset = Math.min(segment + frame.segmentRecords, offset + RUN_RECORDS_MAX);
    const stop = Math.min(end, batch.indexFrom(stopOffset - frame.offset));
    yield { frame, batch, first, stop, segment, bytes: (frame.batch.length * (stop - first)) / batch.count };
    first = stop;
  }
}

/** Walks the records with `from <= offset < to`. Its reads start small, since many walks stop at once. */
export async function* scan(log: Log, from: number, to: number, pace: Pace): AsyncGenerator<Run> {
  for (let after = from, bytesMax = FIRST_CHUNK_BYTES; after < to; bytesMax = Math.min(8 * bytesMax, CHUNK_BYTES)) {
    const { head, frames, through } = await log.load({ after, bytesMax });
    liveHead(head);
    for (const frame of frames) {
      for (const run of runsOf(frame, new Batch(frame.batch), from, to)) {
        await pace.breathe();
        yield run;
      }
    }
    if (through <= after) return;
    after = through;
  }
}

export function newestTimestampIn({ batch, first, stop }: Run): number {
  let newest = -Infinity;
  for (let index = first; index < stop; index++) newest = Math.max(newest, batch.timestampAt(index));
  return newest;
}
