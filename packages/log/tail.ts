import type { Frame } from '../protocol/generated/deadheat/v1/log.js';

const TAIL_BYTES_MAX = 6 * 1_048_576;
const ALL_TAILS_BYTES_MAX = 48 * 1_048_576;
/** What a frame costs in memory beside its batch. It also bounds how many small frames a tail keeps. */
const FRAME_OVERHEAD_BYTES = 4_096;

const costOf = (frame: Frame): number => frame.batch.length + FRAME_OVERHEAD_BYTES;

/** Shares one amount of memory between the tails of a process, at the expense of the least recently written. */
export class TailBudget {
  private bytes = 0;
  private readonly tails = new Set<Tail>();

  charge(tail: Tail, bytes: number): void {
    this.bytes += bytes;
    this.tails.delete(tail);
    if (tail.bytes > 0) this.tails.add(tail);
    while (bytes > 0 && this.bytes > ALL_TAILS_BYTES_MAX) this.tails.values().next().value!.clear();
  }
}

/** A log's last frames, with none missing, so that readers who keep up never touch the store. */
export class Tail {
  bytes = 0;
  private frames: Frame[] = [];

  constructor(private readonly budget: TailBudget) {}

  extend(frames: readonly Frame[]): void {
    const before = this.bytes;
    for (const frame of frames) {
      this.frames.push(frame);
      this.bytes += costOf(frame);
    }
    while (this.bytes > TAIL_BYTES_MAX) this.bytes -= costOf(this.frames.shift()!);
    this.budget.charge(this, this.bytes - before);
  }

  clear(): void {
    const before = this.bytes;
    [this.frames, this.bytes] = [[], 0];
    this.budget.charge(this, -before);
  }

  /** The frames that end after the offset, unless the tail doesn't reach back that far. */
  from(offset: number): Frame[] | undefined {
    const first = this.frames.findLastIndex((frame) => frame.offset <= offset);
    return first < 0 ? undefined : this.frames.slice(first).filter((frame) => frame.end > offset);
  }
}
