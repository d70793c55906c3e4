import { doubled, hashOf, isKey, keyEnd, readKey, writeKey } from '../protocol/key-slots.js';
import { LIMITS } from '../protocol/limits.js';

// An entry in a page: its size with padding (u32), its value's length (u32, all ones once dead), its key's length (u16),
// then the key and the value as UTF-8. Its address is the page's number and its offset in units of the alignment.
const [VALUE_LENGTH_AT, KEY_LENGTH_AT, KEY_AT] = [4, 8, 10];
const DEAD = 0xffffffff;
const ALIGNMENT = 8;
const OFFSET_BITS = 15;
const PAGE_BYTES = ALIGNMENT << OFFSET_BITS;
const LOAD_MAX = 0.6;

interface Page {
  readonly bytes: Buffer;
  used: number;
  live: number;
}

/** No key is longer, since it has to fit a batch's length column. */
const scratch = Buffer.allocUnsafeSlow(4 * LIMITS.keyBytes);

/**
 * A hash table of texts, in buffers. The collector never walks them, and doesn't size the heap by them.
 * Entries are appended to pages, and a page that is half dead has its survivors moved.
 */
export class PackedEntries {
  size = 0;
  /** No page has the number 0, so no entry has the address of a free slot. */
  private slots: Uint32Array = new Uint32Array(2 * 1_024);
  private readonly pages: (Page | undefined)[] = [undefined];
  private readonly freeNumbers: number[] = [];
  private openNumber = 0;

  constructor(private readonly seed: number) {}

  get(key: string): string | undefined {
    const address = this.addressOf(key);
    return address === 0 ? undefined : valueAt(this.pageOf(address).bytes, offsetOf(address));
  }

  has(key: string): boolean {
    return this.addressOf(key) !== 0;
  }

  /** Null deletes. */
  set(key: string, value: string | null): void {
    this.put(scratch, 0, encodeKey(key), value);
  }

  /** The same, for a key that is a range of bytes. */
  put(source: Buffer, start: number, end: number, value: string | Uint8Array | null): void {
    const hash = hashOf(this.seed, source, start, end);
    const slot = this.slotOf(hash, source, start, end);
    const old = this.slots[slot + 1]!;
    if (value === null) {
      if (old === 0) return;
      this.vacate(slot);
      this.release(old);
      return;
    }
    const valueLength = typeof value === 'string' ? Buffer.byteLength(value) : value.length;
    const size = Math.ceil((KEY_AT + end - start + valueLength) / ALIGNMENT) * ALIGNMENT;
    const stays = old !== 0 && this.pageOf(old).bytes.readUInt32LE(offsetOf(old)) === size;
    const address = stays ? old : this.allocate(size);
    const { bytes } = this.pageOf(address);
    bytes.writeUInt32LE(valueLength, offsetOf(address) + VALUE_LENGTH_AT);
    const at = writeKey(bytes, offsetOf(address) + KEY_LENGTH_AT, source, start, end);
    if (typeof value === 'string') bytes.write(value, at);
    else bytes.set(value, at);
    this.slots[slot] = hash;
    this.slots[slot + 1] = address;
    if (old !== 0 && !stays) this.release(old);
    if (old === 0 && ++this.size > (LOAD_MAX * this.slots.length) / 2) this.slots = doubled(this.slots);
  }

  /** Those whose key begins with one of these ASCII characters, or all. It must not be changed meanwhile. */
  *entries(initials?: string): Generator<[string, string]> {
    const wanted = initials === undefined ? undefined : [...Buffer.from(initials)];
    for (const page of this.pages) {
      for (let at = 0; page && at < page.used; at += page.bytes.readUInt32LE(at)) {
        const { bytes } = page;
        if (bytes.readUInt32LE(at + VALUE_LENGTH_AT) === DEAD || wanted?.includes(bytes[at + KEY_AT]!) === false)
          continue;
        yield [readKey(bytes, at + KEY_LENGTH_AT), valueAt(bytes, at)];
      }
    }
  }

  private addressOf(key: string): number {
    const length = encodeKey(key);
    return this.slots[this.slotOf(hashOf(this.seed, scratch, 0, length), scratch, 0, length) + 1]!;
  }

  private pageOf(address: number): Page {
    return this.pages[address >>> OFFSET_BITS]!;
  }

  /** The key's slot, or the free one where it belongs. */
  private slotOf(hash: number, source: Buffer, start: number, end: number): number {
    const { slots } = this;
    const mask = slots.length - 1;
    for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
      const address = slots[slot + 1]!;
      if (address === 0) return slot;
      if (slots[slot] !== hash) continue;
      if (isKey(this.pageOf(address).bytes, offsetOf(address) + KEY_LENGTH_AT, source, start, end)) return slot;
    }
  }

  /** Moves later slots of the run up, so that no probe stops short at the gap. */
  private vacate(slot: number): void {
    const { slots } = this;
    const mask = slots.length - 1;
    let gap = slot;
    for (let next = (gap + 2) & mask; slots[next + 1] !== 0; next = (next + 2) & mask) {
      if (((next - (slots[next]! << 1)) & mask) < ((next - gap) & mask)) continue;
      slots[gap] = slots[next]!;
      slots[gap + 1] = slots[next + 1]!;
      gap = next;
    }
    slots[gap + 1] = 0;
    this.size--;
  }

  /** A large entry has a page to itself. */
  private allocate(size: number): number {
    let number = this.openNumber;
    const large = size > PAGE_BYTES / 8;
    if (large || (this.pages[number]?.used ?? PAGE_BYTES) + size > PAGE_BYTES) {
      number = this.freeNumbers.pop() ?? this.pages.length;
      this.pages[number] = { bytes: Buffer.allocUnsafeSlow(large ? size : PAGE_BYTES), used: 0, live: 0 };
      if (!large) this.openNumber = number;
    }
    const page = this.pages[number]!;
    const at = page.used;
    page.bytes.writeUInt32LE(size, at);
    page.used += size;
    page.live += size;
    return ((number << OFFSET_BITS) | (at / ALIGNMENT)) >>> 0;
  }

  private release(address: number): void {
    const number = address >>> OFFSET_BITS;
    const page = this.pageOf(address);
    const { bytes, used } = page;
    bytes.writeUInt32LE(DEAD, offsetOf(address) + VALUE_LENGTH_AT);
    page.live -= bytes.readUInt32LE(offsetOf(address));
    if (page.live >= used / 2) return;
    if (number === this.openNumber) this.openNumber = 0;
    for (let at = 0; at < used; at += bytes.readUInt32LE(at)) {
      if (bytes.readUInt32LE(at + VALUE_LENGTH_AT) === DEAD) continue;
      const [size, end] = [bytes.readUInt32LE(at), keyEnd(bytes, at + KEY_LENGTH_AT)];
      const slot = this.slotOf(hashOf(this.seed, bytes, at + KEY_AT, end), bytes, at + KEY_AT, end);
      const moved = this.allocate(size);
      bytes.copy(this.pageOf(moved).bytes, offsetOf(moved), at, at + size);
      this.slots[slot + 1] = moved;
    }
    this.pages[number] = undefined;
    this.freeNumbers.push(number);
  }
}

function offsetOf(address: number): number {
  return (address & ((1 << OFFSET_BITS) - 1)) * ALIGNMENT;
}

function valueAt(bytes: Buffer, at: number): string {
  const start = keyEnd(bytes, at + KEY_LENGTH_AT);
  return bytes.toString('utf8', start, start + bytes.readUInt32LE(at + VALUE_LENGTH_AT));
}

/** Into `scratch`. Gives its length. A loop is quicker than a call into Node for a short ASCII key. */
function encodeKey(key: string): number {
  for (let index = 0; index < key.length; index++) {
    const code = key.charCodeAt(index);
    if (code > 0x7f || index >= 64) return scratch.write(key);
    scratch[index] = code;
  }
  return key.length;
}
