import { DeadheatError, toDeadheatError } from '../protocol/errors.js';
import type { Cursor, LogRef, Page } from '../protocol/generated/deadheat/v1/log.js';
import type { QueueRecord } from '../sdk/queue.js';
import { partitionLogs, type QueueEntry } from './catalog-entries.js';
import { decodeRecords, openFrame, type PlacedBatch, placeOf } from './decode-records.js';
import type { Logs, ReadOptions } from './logs.js';
import type { QueueFormat } from './queue-format.js';

export function logOfPartition(queue: QueueEntry, partition: number): LogRef {
  const log = partitionLogs(queue)[partition];
  if (log) return log;
  const range = queue.backends.length === 1 ? 'only partition 0' : `partitions 0 to ${queue.backends.length - 1}`;
  throw new DeadheatError('INVALID_ARGUMENT', `Queue ${queue.name} has ${range}, and no partition ${partition}.`);
}

/** A page whose checksums hold. Its first batch may begin before `from`. */
export interface OpenedPage extends Omit<Page, 'frames' | 'next'> {
  readonly from: number;
  readonly batches: readonly PlacedBatch[];
  readonly next: Cursor;
}

/** Reads one partition, page after page. Its failures say where they happened. */
export class PartitionReader {
  readonly log: LogRef;

  constructor(
    readonly queue: QueueEntry,
    readonly partition: number,
    /** Absent for the partition's start. */
    public cursor?: Cursor,
  ) {
    this.log = logOfPartition(queue, partition);
  }

  async read(logs: Logs, options: ReadOptions): Promise<OpenedPage> {
    try {
      const { frames, next, ...page } = await logs.read(this.log, this.cursor, options);
      const opened = { ...page, from: this.cursor?.offset ?? page.start, batches: frames.map(openFrame), next: next! };
      this.cursor = next;
      return opened;
    } catch (error) {
      throw toDeadheatError(error).at(placeOf(this.queue.name, this.partition));
    }
  }
}

/** The cursor of a reader that has had a batch's records before `index`. */
export function cursorIn({ frame, batch }: PlacedBatch, index: number, compactedSeen: number | undefined): Cursor {
  const offset = index < batch.count ? frame.offset + batch.offsetAt(index) : frame.end;
  const link = offset === frame.offset ? frame.previousLink : frame.link;
  return { offset, link, compactedSeen, appendedBy: frame.appendedAt };
}

/** The cursor of a reader that has had a page's records up to this one. */
export function cursorAfter({ batches, next }: OpenedPage, { offset }: QueueRecord): Cursor {
  let [low, high] = [0, batches.length - 1];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (batches[middle]!.frame.end <= offset) low = middle + 1;
    else high = middle;
  }
  return { offset: offset + 1, link: batches[low]!.frame.link, compactedSeen: next.compactedSeen };
}

/** A page's records below an offset, in runs. Those before a bad value come out before its error does. */
export function* recordsOf(
  format: QueueFormat,
  partition: number,
  page: OpenedPage,
  below = Infinity,
): Generator<QueueRecord[]> {
  for (const placed of page.batches) {
    const { frame, batch } = placed;
    const stop = batch.indexFrom(below - frame.offset);
    for (let first = batch.indexFrom(page.from - frame.offset); first < stop; ) {
      const records = decodeRecords(format, partition, placed, first, stop);
      first += records.length;
      yield records;
    }
  }
}
