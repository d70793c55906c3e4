import type { PlacedBatch } from '../client/decode-records.js';
import { followWaitMs } from '../client/follow-wait.js';
import type { Logs } from '../client/logs.js';
import { PartitionReader } from '../client/partition-reader.js';
import type { QueueFormat } from '../client/queue-format.js';
import { Bell } from '../protocol/bell.js';
import type { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';
import type { AttemptEvent } from './observer.js';

const BUFFER_BYTES_MAX = 2 * 1_048_576;
const TRICKLE_BYTES = 16_384;
const PAGE_BYTES = 1_048_576;

interface Fetched extends PlacedBatch {
  readonly read: AttemptEvent['read'];
}

/** Records that are waiting: a batch, from an index on. A batch that only carries a watermark has none. */
export interface Waiting extends Fetched {
  readonly first: number;
}

export interface IntakePlan {
  readonly logs: Logs;
  readonly arrivals: Bell;
  /** Awaited between fetching records and showing them. */
  readonly admit: (() => Promise<void> | undefined) | undefined;
}

/** Reads one input ahead of the steps. Records stay here until a committed step has passed them. */
export class Intake {
  private readonly reader: PartitionReader;
  private batches: Fetched[] = [];
  private bytes = 0;
  private committedOffset = Infinity;
  private atEnd = false;
  private failure: unknown;
  private fetching: Lifetime | undefined;
  private readonly room = new Bell();

  constructor(
    private readonly plan: IntakePlan,
    readonly format: QueueFormat,
    readonly partition: number,
    /** Given for a dead-letter queue, which is read only as far as a redrive goes. */
    readonly until = Infinity,
  ) {
    this.reader = new PartitionReader(format.entry, partition);
  }

  get log(): PartitionReader['log'] {
    return this.reader.log;
  }

  get redrives(): boolean {
    return this.until < Infinity;
  }

  /** All records below this offset have been fetched. */
  get readThrough(): number {
    return this.reader.cursor?.offset ?? 0;
  }

  get compactedSeen(): number | undefined {
    return this.reader.cursor?.compactedSeen;
  }

  /** Throws once everything before a failed read is committed. The next call then reads again. */
  moveTo(committed: Cursor): void {
    const { offset } = committed;
    if (!this.fetching || offset < this.committedOffset || offset > this.reader.cursor!.offset) this.restart(committed);
    this.committedOffset = offset;
    while (this.batches[0] && this.batches[0].frame.end <= offset)
      this.bytes -= this.batches.shift()!.frame.batch.length;
    if (this.wantsMore) this.room.ring();
    if (this.failure === undefined || this.from(offset)) return;
    this.stop();
    throw this.failure;
  }

  stop(): void {
    this.fetching?.end();
    this.fetching = undefined;
  }

  from(offset: number): Waiting | undefined {
    // Steps walk many small batches, so this is a binary search.
    let [low, high] = [0, this.batches.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.batches[middle]!.frame.end <= offset) low = middle + 1;
      else high = middle;
    }
    for (; low < this.batches.length; low++) {
      const { frame, batch, read } = this.batches[low]!;
      const first = batch.indexFrom(offset - frame.offset);
      if (first < batch.count || batch.count === 0) return { frame, batch, read, first };
    }
    return undefined;
  }

  /**
   * A trickle is fetched once a step and not once a record. That loses no time: the read goes out with the step's outbox,
   * and is back before that is stored.
   */
  private get wantsMore(): boolean {
    if (this.readThrough >= this.until) return false;
    if (this.atEnd && this.bytes < TRICKLE_BYTES) return this.bytes === 0;
    return this.bytes < BUFFER_BYTES_MAX;
  }

  private restart(cursor: Cursor): void {
    this.fetching?.end();
    this.fetching = new Lifetime(this.plan.logs.lifetime);
    [this.batches, this.bytes, this.failure, this.reader.cursor] = [[], 0, undefined, cursor];
    void this.fetch(this.plan.logs.within(this.fetching));
  }

  private async fetch(logs: Logs): Promise<void> {
    const { world, lifetime } = logs;
    const { admit, arrivals } = this.plan;
    // A cancelled read may already have its answer, and must not move the next one's cursor.
    const reader = new PartitionReader(this.format.entry, this.partition, this.reader.cursor);
    try {
      for (let moved = true; ; ) {
        while (!this.wantsMore && !lifetime.ended) await this.room.wait(lifetime);
        const askedAt = world.elapsed();
        const page = await reader.read(logs, {
          waitMs: followWaitMs(!moved),
          bytesMax: PAGE_BYTES,
          behindWrites: this.atEnd,
        });
        const until = world.elapsed();
        const waitedMs = Math.max(0, world.now() - (page.batches[0]?.frame.appendedAt ?? 0));
        const read = { from: Math.max(askedAt, until - waitedMs), until };
        const admitted = page.batches.length > 0 ? admit?.() : undefined;
        if (admitted) await admitted;
        lifetime.throwIfEnded();
        moved = page.next.offset > this.readThrough;
        this.reader.cursor = page.next;
        this.atEnd = page.next.offset >= page.end;
        for (const { frame, batch } of page.batches) {
          if (frame.offset >= this.until || (batch.count === 0 && batch.watermark === -Infinity)) continue;
          this.batches.push({ frame, batch, read });
          this.bytes += frame.batch.length;
        }
        if (moved) arrivals.ring();
      }
    } catch (error) {
      if (lifetime.ended) return;
      this.failure = error;
      arrivals.ring();
    }
  }
}
