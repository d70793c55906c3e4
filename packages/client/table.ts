import { Bell } from '../protocol/bell.js';
import { DeadheatError, hasCode, toDeadheatError } from '../protocol/errors.js';
import { Lifetime } from '../protocol/lifetime.js';
import { partitionOf } from '../protocol/partition.js';
import { decodeRecords, type PlacedBatch } from './decode-records.js';
import { FOLLOW_WAIT_MS, type Logs } from './logs.js';
import { type OpenedPage, PartitionReader } from './partition-reader.js';
import type { QueueFormat } from './queue-format.js';

/**
 * The last value of every key of a queue. Within a partition it only ever shows a state that really existed, and it
 * rebuilds itself if it may have missed a tombstone.
 */
export class Table<T = unknown> implements Iterable<[string, T]> {
  readonly #logs: Logs;
  readonly #parts: Part[];
  readonly #progress = new Bell();
  readonly #follows: boolean;
  #failure: DeadheatError | undefined;

  constructor(logs: Logs, format: QueueFormat, follow: boolean) {
    this.#follows = follow;
    this.#logs = logs.within(new Lifetime(logs.lifetime));
    const reading = follow ? this.#logs.within(this.#logs.lifetime, Infinity) : this.#logs;
    this.#parts = format.entry.backends.map((_, partition) => new Part(format, partition));
    for (const part of this.#parts) {
      part.read(reading, follow, this.#progress).catch((error) => {
        if (!this.#logs.lifetime.ended) this.#failure ??= toDeadheatError(error);
        this.close();
      });
    }
  }

  /** Resolves once it shows every record that was stored before the call. For a table that follows its queue. */
  async caughtUp(): Promise<void> {
    if (!this.#follows)
      throw new DeadheatError('INVALID_ARGUMENT', 'Only a table made with { follow: true } catches up.');
    const ends = await Promise.all(this.#parts.map(({ log }) => this.#logs.call(log, 'describe', {}))).catch((error) =>
      Promise.reject(this.#failure ?? error),
    );
    await this.#reach(ends.map(({ end }) => end));
  }

  /** Resolves once it has been built. */
  static async loaded<T>(table: Table<T>): Promise<Table<T>> {
    await table.#reach(table.#parts.map(() => 0));
    if (!table.#follows) table.close();
    return table;
  }

  get(key: string): T | undefined {
    return this.#checked()[partitionOf(key, this.#parts.length)]!.values.get(key) as T | undefined;
  }

  has(key: string): boolean {
    return this.#checked()[partitionOf(key, this.#parts.length)]!.values.has(key);
  }

  get size(): number {
    return this.#checked().reduce((size, { values }) => size + values.size, 0);
  }

  /** Records that it left out, because they have no key. */
  get keyless(): number {
    return this.#parts.reduce((count, { keyless }) => count + keyless, 0);
  }

  *[Symbol.iterator](): Iterator<[string, T]> {
    for (const { values } of this.#checked()) yield* values as Map<string, T>;
  }

  /** Stops following. It keeps what it has. */
  close(): void {
    this.#logs.lifetime.end();
  }

  /** A table that can no longer follow must not go on giving old answers. */
  #checked(): Part[] {
    if (this.#failure) throw this.#failure;
    return this.#parts;
  }

  async #reach(offsets: readonly number[]): Promise<void> {
    const { lifetime } = this.#logs;
    while (this.#checked().some((part, partition) => part.offset < offsets[partition]!)) {
      lifetime.throwIfEnded();
      await this.#progress.wait(lifetime);
    }
  }
}

/** One partition's share of a table. */
class Part {
  values = new Map<string, unknown>();
  /** What `values` reflects. -1 until it is built. */
  offset = -1;
  keyless = 0;
  private readonly reader: PartitionReader;

  constructor(
    private readonly format: QueueFormat,
    partition: number,
  ) {
    this.reader = new PartitionReader(format.entry, partition);
  }

  get log(): PartitionReader['log'] {
    return this.reader.log;
  }

  async read(logs: Logs, follow: boolean, progress: Bell): Promise<void> {
    while (follow || this.offset < 0) {
      try {
        await this.readUntilWhole(logs);
        progress.ring();
      } catch (error) {
        if (!hasCode(error, 'RESYNC', 'RECORDS_EXPIRED')) throw error;
        this.reader.cursor = undefined;
      }
    }
  }

  private async readUntilWhole(logs: Logs): Promise<void> {
    const rebuilding = this.reader.cursor === undefined;
    if (rebuilding) this.keyless = 0;
    const changes = new Map<string, unknown>();
    let target: number | undefined;
    do {
      const page = await this.reader.read(logs, { waitMs: FOLLOW_WAIT_MS });
      this.fold(page, changes, rebuilding);
      target = Math.max(target ?? page.end, page.wholeFrom);
    } while (this.reader.cursor!.offset < target);

    for (const value of changes.values()) if (value instanceof DeadheatError) throw value;
    if (rebuilding) this.values = changes;
    else for (const [key, value] of changes) applyTo(this.values, key, value);
    this.offset = this.reader.cursor!.offset;
  }

  /** Goes backwards, so that only each key's last value in the page is decoded. */
  private fold(page: OpenedPage, changes: Map<string, unknown>, dropsTombstones: boolean): void {
    const seen = new Set<string>();
    for (const placed of page.batches.toReversed()) {
      const { frame, batch } = placed;
      const first = batch.indexFrom(page.from - frame.offset);
      const keys = batch.keys(first, batch.count);
      for (let index = batch.count - 1; index >= first; index--) {
        const key = keys[index - first]!;
        if (key === null) this.keyless++;
        if (key === null || seen.has(key)) continue;
        seen.add(key);
        const value = this.valueAt(placed, index);
        // Decoded on its own, the key doesn't keep its neighbours' text in memory.
        const ownKey = batch.keyAt(index)!;
        if (dropsTombstones) applyTo(changes, ownKey, value);
        else changes.set(ownKey, value);
      }
    }
  }

  /** A bad value gives its error, which matters only if no later page has another value for the key. */
  private valueAt(placed: PlacedBatch, index: number): unknown {
    try {
      return decodeRecords(this.format, this.reader.partition, placed, index, index + 1)[0]!.value;
    } catch (error) {
      return toDeadheatError(error);
    }
  }
}

function applyTo(values: Map<string, unknown>, key: string, value: unknown): void {
  if (value === null) values.delete(key);
  else values.set(key, value);
}
