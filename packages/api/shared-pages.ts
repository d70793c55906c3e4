import { FOLLOW_WAIT_MS, type Logs } from '../client/logs.js';
import { type OpenedPage, PartitionReader } from '../client/partition-reader.js';
import { Bell } from '../protocol/bell.js';
import { Lifetime } from '../protocol/lifetime.js';

export const PAGE_BYTES = 262_144;
const KEPT_BYTES_MAX = 24 * 1_048_576;
/** What a batch costs in memory beside its bytes. */
const BATCH_OVERHEAD_BYTES = 1_024;

/** Readers with the same cursor may be given the same page, so a thousand subscribers cost the services one read. */
export function placeOfReader({ log, cursor }: PartitionReader): string {
  return `${log.id} ${cursor?.offset} ${cursor?.link} ${cursor?.compactedSeen}`;
}

/** The pages that this process's subscribers are working through, by the place that each was read from. */
class SharedPages {
  /** The least recently used first. */
  private readonly kept = new Map<string, OpenedPage>();
  private keptBytes = 0;
  private readonly lookouts = new Map<string, { readonly news: Bell; readonly wanted: Lifetime }>();

  at(place: string): OpenedPage | undefined {
    const page = this.kept.get(place);
    if (page && this.kept.delete(place)) this.kept.set(place, page);
    return page;
  }

  keep(place: string, page: OpenedPage): void {
    this.drop(place);
    this.kept.set(place, page);
    this.keptBytes += bytesOf(page);
    while (this.keptBytes > KEPT_BYTES_MAX) this.drop(this.kept.keys().next().value!);
  }

  /** Calls back once, when the reader has more to read or would fail, unless the logs' lifetime ends first. */
  onMore(logs: Logs, reader: PartitionReader, wake: () => void): void {
    if (logs.lifetime.ended) return;
    const place = placeOfReader(reader);
    if (!this.lookouts.has(place)) {
      const lookout = { news: new Bell(), wanted: new Lifetime() };
      this.lookouts.set(place, lookout);
      lookout.wanted.onEnd(() => this.lookouts.delete(place));
      const scout = new PartitionReader(reader.queue, reader.partition, reader.cursor);
      // Each reader meets a failure again by itself.
      this.fetch(logs.within(lookout.wanted, Infinity), scout, place).then(lookout.news.ring, lookout.news.ring);
    }
    const { news, wanted } = this.lookouts.get(place)!;
    const leave = (): void => {
      stopListening();
      stopWatching();
      if (!news.awaited) wanted.end();
    };
    const stopListening = news.listen(() => {
      leave();
      wake();
    });
    const stopWatching = logs.lifetime.onEnd(leave);
  }

  private async fetch(logs: Logs, scout: PartitionReader, place: string): Promise<void> {
    for (;;) {
      const page = await scout.read(logs, { waitMs: FOLLOW_WAIT_MS, bytesMax: PAGE_BYTES });
      if (page.next.offset > page.from) return this.keep(place, page);
    }
  }

  private drop(place: string): void {
    const page = this.kept.get(place);
    if (page && this.kept.delete(place)) this.keptBytes -= bytesOf(page);
  }
}

function bytesOf({ batches }: OpenedPage): number {
  return batches.reduce((sum, { batch }) => sum + batch.bytes.length + BATCH_OVERHEAD_BYTES, BATCH_OVERHEAD_BYTES);
}

export const sharedPages = new SharedPages();
