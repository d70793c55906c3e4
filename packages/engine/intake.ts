import type { PlacedBatch } from '../client/decode-records.js';
import { FOLLOW_WAIT_MS, type Logs } from '../client/logs.js';
import { PartitionReader } from '../client/partition-reader.js';
import type { QueueFormat } from '../client/queue-format.js';
import { Bell } from '../protocol/bell.js';
import type { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';

const BUFFER_BYTES_MAX = 2 * 1_048_576;
const TRICKLE_BYTES = 16_384;
const PAGE_BYTES = 1_048_576;

/** Records that are waiting: a batch, from an index on. */
export interface Waiting extends PlacedBatch {
  readonly first: number;
}

/** Reads one input ahead of the steps. Records stay here until a committed step has passed them. */
export class Intake {
  private readonly reader: PartitionReader;
  private batches: PlacedBatch[] = [];
  private bytes = 0;
  private committedOffset = Infinity;
  private atEnd = false;
  private failure: unknown;
  private fetching: Lifetime | undefined;
  private readonly room = new Bell();

  constructor(
    private readonly logs: Logs,
    readonly format: QueueFormat,
    readonly partition: number,
    private readonly arrivals: Bell,
  ) {
    this.reader = new PartitionReader(format.entry, partition);
  }

  get log(): PartitionReader['log'] {
    return this.reader.log;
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
    this.fetching?.end();
    this.fetching = undefined;
    throw this.failure;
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
      const { frame, batch } = this.batches[low]!;
      const first = batch.indexFrom(offset - frame.offset);
      if (first < batch.count) return { frame, batch, first };
    }
    return undefined;
  }

  /**
   * A trickle is fetched once a step and not once a record. That loses no time: the read goes out with the step's outbox,
   * and is back before that is stored.
   */
  private get wantsMore(): boolean {
    if (this.atEnd && this.bytes < TRICKLE_BYTES) return this.bytes === 0;
    return this.bytes < BUFFER_BYTES_MAX;
  }

  private restart(cursor: Cursor): void {
    this.fetching?.end();
    this.fetching = new Lifetime(this.logs.lifetime);
    [this.batches, this.bytes, this.failure, this.reader.cursor] = [[], 0, undefined, cursor];
    void this.fetch(this.logs.within(this.fetching));
  }

  private async fetch(logs: Logs): Promise<void> {
    const { lifetime } = logs;
    // A cancelled read may already have its answer, and must not move the next one's cursor.
    const reader = new PartitionReader(this.format.entry, this.partition, this.reader.cursor);
    try {
      for (;;) {
        while (!this.wantsMore && !lifetime.ended) await this.room.wait(lifetime);
        const page = await reader.read(logs, { waitMs: FOLLOW_WAIT_MS, bytesMax: PAGE_BYTES });
        lifetime.throwIfEnded();
        this.reader.cursor = page.next;
        this.atEnd = page.next.offset >= page.end;
        for (const placed of page.batches) {
          if (placed.batch.count === 0) continue;
          this.batches.push(placed);
          this.bytes += placed.frame.batch.length;
        }
        if (page.batches.length > 0) this.arrivals.ring();
      }
    } catch (error) {
      if (lifetime.ended) return;
      this.failure = error;
      this.arrivals.ring();
    }
  }
}
