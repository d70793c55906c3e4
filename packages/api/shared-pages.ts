import { FOLLOW_WAIT_MS, type Logs } from '../client/logs.js';
import { type OpenedPage, PartitionReader } from '../client/partition-reader.js';
import { Turnstile } from '../log/turnstile.js';
import { Bell } from '../protocol/bell.js';
import { Lifetime } from '../protocol/lifetime.js';

export const PAGE_BYTES = 262_144;
/** From one backend. More would only queue on its connection, in front of the answers to appends. */
const FETCHES_AT_ONCE = 4;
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
  private fetches = 0;
  /** The number of the fetch that brought each page. */
  private readonly fetchOf = new WeakMap<OpenedPage, number>();
  private readonly turnstiles = new Map<string, Turnstile>();
  private readonly lookouts = new Map<string, { readonly news: Bell; readonly wanted: Lifetime }>();

  at(place: string): OpenedPage | undefined {
    const page = this.kept.get(place);
    if (page && this.kept.delete(place)) this.kept.set(place, page);
    return page;
  }

  /** The reader's next page, checked with the store no earlier than this call. It doesn't wait for records. */
  fresh(logs: Logs, reader: PartitionReader): Promise<OpenedPage> {
    const [place, scout, fetchesBefore] = [placeOfReader(reader), scoutFor(reader), this.fetches];
    const { backend } = reader.log;
    if (!this.turnstiles.has(backend)) this.turnstiles.set(backend, new Turnstile(FETCHES_AT_ONCE));
    return this.turnstiles.get(backend)!.pass(async () => {
      const kept = this.at(place);
      if (kept && (this.fetchOf.get(kept) ?? 0) > fetchesBefore) return kept;
      const number = ++this.fetches;
      const page = await scout.read(logs, { bytesMax: PAGE_BYTES });
      this.fetchOf.set(page, number);
      this.keep(place, page);
      return page;
    });
  }

  /** Calls back once, when the reader has more to read or would fail, unless the logs' lifetime ends first. */
  onMore(logs: Logs, reader: PartitionReader, wake: () => void): void {
    if (logs.lifetime.ended) return;
    const place = placeOfReader(reader);
    if (!this.lookouts.has(place)) {
      const lookout = { news: new Bell(), wanted: new Lifetime() };
      this.lookouts.set(place, lookout);
      lookout.wanted.onEnd(() => this.lookouts.delete(place));
      // Each reader meets a failure again by itself.
      this.awaitPage(logs.within(lookout.wanted, Infinity), scoutFor(reader), place).then(
        lookout.news.ring,
        lookout.news.ring,
      );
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

  private async awaitPage(logs: Logs, scout: PartitionReader, place: string): Promise<void> {
    for (;;) {
      const page = await scout.read(logs, { waitMs: FOLLOW_WAIT_MS, bytesMax: PAGE_BYTES });
      if (page.next.offset > page.from) return this.keep(place, page);
    }
  }

  private keep(place: string, page: OpenedPage): void {
    this.drop(place);
    this.kept.set(place, page);
    this.keptBytes += bytesOf(page);
    while (this.keptBytes > KEPT_BYTES_MAX) this.drop(this.kept.keys().next().value!);
  }

  private drop(place: string): void {
    const page = this.kept.get(place);
    if (page && this.kept.delete(place)) this.keptBytes -= bytesOf(page);
  }
}

function scoutFor({ queue, partition, cursor }: PartitionReader): PartitionReader {
  return new PartitionReader(queue, partition, cursor);
}

function bytesOf({ batches }: OpenedPage): number {
  return batches.reduce((sum, { batch }) => sum + batch.bytes.length + BATCH_OVERHEAD_BYTES, BATCH_OVERHEAD_BYTES);
}

export const sharedPages = new SharedPages();
