import type { Batch } from '../../protocol/batch.js';
import { doubled, hashOf, isKey, keyEnd, randomSeed, readKey, writeKey } from '../../protocol/key-slots.js';
import type { World } from '../../protocol/ports.js';
import { offsetIn, type Run } from './scan.js';

const MEMORY_BYTES_MAX = 160 * 1_048_576;
/** The table and the entries both grow by doubling, so up to half of each is spare. */
const ENTRY_OVERHEAD_BYTES = 52;
// An entry: the offset (f64), the key's length (u16), and the key.
const [KEY_LENGTH_AT, KEY_AT, FIRST_ADDRESS] = [8, 10, 1];

/** The offset of each key's last record, in bounded memory. Keys stay bytes, so a pass makes no garbage of them. */
export class LastOffsets {
  size = 0;
  private slots: Uint32Array = new Uint32Array(2 * 256);
  private entries = Buffer.allocUnsafeSlow(4_096);
  private used = FIRST_ADDRESS;
  private bytes = 0;
  private readonly seed: number;

  constructor(world: Pick<World, 'random'>) {
    this.seed = randomSeed(world);
  }

  get full(): boolean {
    return this.bytes >= MEMORY_BYTES_MAX;
  }

  /** For a record that has a key. */
  of(batch: Batch, index: number): number | undefined {
    const [start, end] = [batch.keyStartAt(index), batch.keyStartAt(index + 1)];
    const address = this.slots[this.slotOf(hashOf(this.seed, batch.bytes, start, end), batch.bytes, start, end) + 1]!;
    return address === 0 ? undefined : this.entries.readDoubleLE(address);
  }

  /** `onRecord` learns the offset of the record that each one with a key supersedes. */
  add(run: Run, onRecord: (index: number, superseded: number | undefined) => void): void {
    const { batch } = run;
    for (let index = run.first; index < run.stop; index++) {
      if (!batch.hasKey(index)) continue;
      onRecord(
        index,
        this.set(batch.bytes, batch.keyStartAt(index), batch.keyStartAt(index + 1), offsetIn(run, index)),
      );
    }
  }

  /** In the order in which the keys first came. */
  *[Symbol.iterator](): Generator<[key: string, offset: number]> {
    const { entries } = this;
    for (let address = FIRST_ADDRESS; address < this.used; address = keyEnd(entries, address + KEY_LENGTH_AT))
      yield [readKey(entries, address + KEY_LENGTH_AT), entries.readDoubleLE(address)];
  }

  /** Gives the offset that it replaces. */
  private set(source: Buffer, start: number, end: number, offset: number): number | undefined {
    const hash = hashOf(this.seed, source, start, end);
    const slot = this.slotOf(hash, source, start, end);
    const known = this.slots[slot + 1]!;
    const before = known === 0 ? undefined : this.entries.readDoubleLE(known);
    const address = known || this.append(source, start, end);
    this.entries.writeDoubleLE(offset, address);
    this.slots[slot] = hash;
    this.slots[slot + 1] = address;
    if (known === 0 && 4 * ++this.size > this.slots.length) this.slots = doubled(this.slots);
    return before;
  }

  /** The key's slot, or the free one where it belongs. */
  private slotOf(hash: number, source: Buffer, start: number, end: number): number {
    const { slots, entries } = this;
    const mask = slots.length - 1;
    for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
      const address = slots[slot + 1]!;
      if (address === 0) return slot;
      if (slots[slot] === hash && isKey(entries, address + KEY_LENGTH_AT, source, start, end)) return slot;
    }
  }

  private append(source: Buffer, start: number, end: number): number {
    const address = this.used;
    this.used += KEY_AT + end - start;
    this.bytes += 2 * (end - start) + ENTRY_OVERHEAD_BYTES;
    if (this.used > this.entries.length) {
      const larger = Buffer.allocUnsafeSlow(2 * this.used);
      this.entries.copy(larger);
      this.entries = larger;
    }
    writeKey(this.entries, address + KEY_LENGTH_AT, source, start, end);
    return address;
  }
}
