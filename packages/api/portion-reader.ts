import type { PlacedBatch } from '../client/decode-records.js';
import type { Logs, ReadOptions } from '../client/logs.js';
import { cursorIn, type OpenedPage, PartitionReader } from '../client/partition-reader.js';
import { Batch, columnsOf, HAS_HEADERS } from '../protocol/batch.js';
import { Bell } from '../protocol/bell.js';
import { thinBatch } from '../protocol/thin-batch.js';
import { portionBytes } from '../runtime/capacity.js';
import { shareOfLoop } from './loop-share.js';
import { PAGE_BYTES, placeOfReader, sharedPages } from './shared-pages.js';

/** About what a record takes in memory beside its key and value, once it is decoded. */
const DECODED_RECORD_BYTES = 200;

export interface PortionSize {
  readonly records: number;
  /** It stops once it has this many. */
  readonly bytes: number;
}

/** `sharers` is the number of portions that the caller holds at once. */
export function portionSize(sharers = 1): PortionSize {
  const bytes = portionBytes(PAGE_BYTES, sharers);
  return { bytes, records: Math.floor(bytes / DECODED_RECORD_BYTES) };
}

/**
 * Reads a partition for a subscriber, which may stall at any time. A page has at least one whole batch, so it is given out
 * in portions: the records from `from` up to `next`. The rest is among the shared pages, or else is read again.
 */
export class PortionReader extends PartitionReader {
  /** Where the page that it is working through was read from. */
  private place: string | undefined;
  private doneWithPage = false;
  private atEnd = false;

  /** With `waitMs`, one that has reached the end waits for as long as it takes. */
  override async read(
    logs: Logs,
    { waitMs }: ReadOptions,
    sizeNow: () => PortionSize = portionSize,
  ): Promise<OpenedPage> {
    if (this.atEnd && waitMs) await this.more(logs);
    if (this.doneWithPage) this.place = placeOfReader(this);
    // It keeps no page while it waits, so it may have to fetch one twice.
    const empty = this.keptPage() ? undefined : await this.freshPage(logs).then(ifEmpty);
    await shareOfLoop();
    logs.lifetime.throwIfEnded();
    const page = empty ?? this.keptPage() ?? (await this.freshPage(logs));
    const portion = firstOf(page, sizeNow());
    this.cursor = portion.next;
    this.doneWithPage = portion.next === page.next;
    this.atEnd = portion.next.offset >= page.end;
    return portion;
  }

  /** For a reader that has reached the end. Calls back once, unless the logs' lifetime ends first. */
  onMore(logs: Logs, wake: () => void): void {
    this.place = placeOfReader(this);
    if (this.keptPage()) wake();
    else sharedPages.onMore(logs, this, wake);
  }

  private async more(logs: Logs): Promise<void> {
    const news = new Bell();
    const heard = news.wait(logs.lifetime);
    this.onMore(logs, news.ring);
    await heard;
  }

  private keptPage(): OpenedPage | undefined {
    const page = this.place === undefined ? undefined : sharedPages.at(this.place);
    const from = this.cursor?.offset ?? page?.from ?? 0;
    return page && page.from <= from && from < page.next.offset ? { ...page, from } : undefined;
  }

  private freshPage(logs: Logs): Promise<OpenedPage> {
    this.place = placeOfReader(this);
    return sharedPages.fresh(logs, this);
  }
}

/** For a group's member, which keeps a portion of each of its partitions. Each is a copy, so it keeps no whole batch alive. */
export class DetachedPortionReader extends PortionReader {
  override async read(logs: Logs, options: ReadOptions): Promise<OpenedPage> {
    const portion = await super.read(logs, options, () => portionSize(this.queue.backends.length));
    const detach = (placed: PlacedBatch): PlacedBatch => {
      const [first, stop] = rangeIn(portion, placed);
      if (stop - first === placed.batch.count) return placed;
      const kept = Array.from({ length: stop - first }, (_, index) => first + index);
      const bytes = thinBatch(placed.batch, kept);
      return { frame: { ...placed.frame, batch: bytes }, batch: new Batch(bytes) };
    };
    return { ...portion, batches: portion.batches.map(detach) };
  }
}

function ifEmpty(page: OpenedPage): OpenedPage | undefined {
  return page.batches.length === 0 ? page : undefined;
}

/** The indexes of a batch's records that are in a portion. */
export function rangeIn({ from, next }: OpenedPage, { frame, batch }: PlacedBatch): [first: number, stop: number] {
  return [batch.indexFrom(from - frame.offset), batch.indexFrom(next.offset - frame.offset)];
}

/** Of the key, value and headers. */
export function recordBytesAt(batch: Batch, index: number): number {
  const { count, span, flags, bytes } = batch;
  const headerBytes =
    flags & HAS_HEADERS && bytes.readUInt32LE(columnsOf(count, span, flags).headerLengths! + 4 * index);
  return batch.bytesBetween(index, index + 1) + headerBytes;
}

export function firstOf(page: OpenedPage, size: PortionSize): OpenedPage {
  const batches: PlacedBatch[] = [];
  let [records, bytes] = [0, 0];
  for (const placed of page.batches) {
    const { frame, batch } = placed;
    if (frame.end <= page.from) continue;
    batches.push(placed);
    const [first, stop] = rangeIn(page, placed);
    for (let index = first; index < stop; index++) {
      // Records that share an offset can't be parted.
      if ((records >= size.records || bytes >= size.bytes) && (index === 0 || batch.span > 1))
        return { ...page, batches, next: cursorIn(placed, index, page.next.compactedSeen) };
      records++;
      bytes += recordBytesAt(batch, index);
    }
  }
  return { ...page, batches };
}
