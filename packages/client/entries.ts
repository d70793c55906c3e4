import type { Batch } from '../protocol/batch.js';
import { randomSeed } from '../protocol/key-slots.js';
import type { World } from '../protocol/ports.js';
import { PackedEntries } from './packed-entries.js';

/** Up to here a Map is quicker, and its strings are no burden to the collector. */
const PLAIN_TEXT_MAX = 8_000_000;
/** What a Map takes for an entry beside its texts. */
const PLAIN_OVERHEAD = 80;

export type ReadonlyEntries = Pick<ReadonlyMap<string, string>, 'size' | 'get' | 'has'> & Iterable<[string, string]>;

/** A register's entries as text. They move out of the JavaScript heap once they are many or large. */
export class Entries implements ReadonlyEntries {
  private plain = new Map<string, string>();
  private plainText = 0;
  private packed: PackedEntries | undefined;

  constructor(private readonly world: Pick<World, 'random'>) {}

  get size(): number {
    return (this.packed ?? this.plain).size;
  }

  get(key: string): string | undefined {
    return this.packed ? this.packed.get(key) : this.plain.get(key);
  }

  has(key: string): boolean {
    return this.packed ? this.packed.has(key) : this.plain.has(key);
  }

  /** Null deletes. */
  set(key: string, value: string | null): void {
    if (this.packed) this.packed.set(key, value);
    else this.setPlain(key, value);
  }

  /** Takes in a record of a swap. */
  fold(batch: Batch, index: number): void {
    if (this.packed)
      this.packed.put(batch.bytes, batch.keyStartAt(index), batch.keyStartAt(index + 1), batch.valueAt(index));
    else this.setPlain(batch.keyAt(index)!, batch.textAt(index));
  }

  /** Those whose key begins with one of these ASCII characters. */
  *beginningWith(initials: string): Generator<[string, string]> {
    if (this.packed) yield* this.packed.entries(initials);
    else for (const entry of this.plain) if (initials.includes(entry[0][0]!)) yield entry;
  }

  [Symbol.iterator](): Iterator<[string, string]> {
    return (this.packed ?? this.plain).entries();
  }

  private setPlain(key: string, value: string | null): void {
    const old = this.plain.get(key);
    if (old !== undefined) this.plainText -= key.length + old.length + PLAIN_OVERHEAD;
    if (value === null) {
      this.plain.delete(key);
      return;
    }
    this.plain.set(key, value);
    this.plainText += key.length + value.length + PLAIN_OVERHEAD;
    if (this.plainText <= PLAIN_TEXT_MAX) return;
    this.packed = new PackedEntries(randomSeed(this.world));
    for (const entry of this.plain) this.packed.set(...entry);
    this.plain = new Map();
  }
}
