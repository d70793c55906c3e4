import { crc32 } from 'node:zlib';
import { DeadheatError } from './errors.js';

/**
 * A batch is a header and then columns, all little-endian:
 *
 *   timestamps      f64 a record
 *   key lengths     u16 a record, all ones for none
 *   value lengths   u32 a record, all ones for null
 *   offsets         u16 a record, from the batch's first; only where compaction has left holes
 *   header lengths  u32 a record; only with HAS_HEADERS
 *   keys, then values with a comma after each, then headers as JSON objects
 *   lateness        f64 a record; only with HAS_LATENESS, and last, so that a reader that doesn't need it can ignore it
 *
 * A batch takes `span` offsets. With a span of 1 all its records share one offset, as the entries of a swap do.
 */
export const AT = {
  format: 0,
  checksum: 1,
  flags: 5,
  count: 6,
  span: 10,
  newest: 14,
  watermark: 22,
  body: 30,
} as const;
export const BATCH_FORMAT = 1;
/** Each value was checked to be one whole JSON text, so a run of them can be parsed as one array. */
export const ALL_JSON = 1;
export const HAS_HEADERS = 2;
export const HAS_LATENESS = 4;
const NO_KEY = 0xffff;
const NULL_VALUE = 0xffffffff;

export type Headers = Readonly<Record<string, string>>;
export const NO_HEADERS: Headers = Object.freeze({});

export interface Columns {
  keyLengths: number;
  valueLengths: number;
  offsets: number | undefined;
  headerLengths: number | undefined;
  keys: number;
}

export function columnsOf(count: number, span: number, flags: number): Columns {
  const keyLengths = AT.body + 8 * count;
  const valueLengths = keyLengths + 2 * count;
  const offsets = valueLengths + 4 * count;
  const sparse = span !== 1 && span !== count;
  const headerLengths = offsets + (sparse ? 2 * count : 0);
  return {
    keyLengths,
    valueLengths,
    offsets: sparse ? offsets : undefined,
    headerLengths: flags & HAS_HEADERS ? headerLengths : undefined,
    keys: headerLengths + (flags & HAS_HEADERS ? 4 * count : 0),
  };
}

export function checksumOf(batch: Buffer): number {
  return batch.readUInt32LE(AT.checksum);
}

/** Where each record's key, value and headers start, with one more entry for the column's end. */
interface Starts {
  keys: Uint32Array;
  values: Uint32Array;
  headers: Uint32Array | undefined;
}

/** A view of an encoded batch. It opens the records only when one is asked for. */
export class Batch {
  readonly count: number;
  readonly span: number;
  readonly flags: number;
  private readonly view: DataView;
  private readonly columns: Columns;
  private located: Starts | undefined;

  /** For bytes that have been verified, or made in this process. */
  constructor(readonly bytes: Buffer) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.flags = bytes[AT.flags]!;
    this.count = this.view.getUint32(AT.count, true);
    this.span = this.view.getUint32(AT.span, true);
    this.columns = columnsOf(this.count, this.span, this.flags);
  }

  static verified(bytes: Buffer): Batch {
    if (bytes.length < AT.body || checksumOf(bytes) !== crc32(bytes.subarray(AT.flags))) {
      throw new DeadheatError('CORRUPT', 'A batch does not match its checksum.');
    }
    if (bytes[AT.format] !== BATCH_FORMAT) {
      throw new DeadheatError('NEWER_FORMAT', `A batch has format ${bytes[AT.format]}. Upgrade Deadheat to read it.`);
    }
    return new Batch(bytes);
  }

  /** Whether the lengths add up, which a checksum can't say of a faulty encoder's work. */
  get wellFormed(): boolean {
    if (this.span === 0 || this.columns.keys > this.bytes.length) return false;
    const { values, headers } = this.starts;
    return (headers ?? values)[this.count] === this.bytes.length - (this.flags & HAS_LATENESS ? 8 * this.count : 0);
  }

  get newestTimestamp(): number {
    return this.view.getFloat64(AT.newest, true);
  }

  /**
   * A shard's promise that any older record that follows is marked as late. Infinity says that the shard is idle.
   * A producer's batch has -Infinity.
   */
  get watermark(): number {
    return this.view.getFloat64(AT.watermark, true);
  }

  timestampAt(index: number): number {
    return this.view.getFloat64(AT.body + 8 * index, true);
  }

  /** How far its writer's event time was past the record's timestamp when it was emitted. */
  latenessAt(index: number): number {
    return this.flags & HAS_LATENESS ? this.view.getFloat64(this.bytes.length - 8 * (this.count - index), true) : 0;
  }

  /** Counted from the batch's first offset. */
  offsetAt(index: number): number {
    if (this.columns.offsets !== undefined) return this.view.getUint16(this.columns.offsets + 2 * index, true);
    return this.span === 1 ? 0 : index;
  }

  /** The index of the first record at or after a relative offset. */
  indexFrom(offset: number): number {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.offsetAt(middle) < offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  keyAt(index: number): string | null {
    const { keys } = this.starts;
    return this.hasKey(index) ? this.bytes.toString('utf8', keys[index], keys[index + 1]) : null;
  }

  /** In `bytes`. The key ends where the next starts. */
  keyStartAt(index: number): number {
    return this.starts.keys[index]!;
  }

  /** Quicker than `keyAt`, but a long key may be a slice that keeps its neighbours in memory. */
  keys(from: number, to: number): (string | null)[] {
    const starts = this.starts.keys;
    const first = starts[from]!;
    const text = this.bytes.toString('utf8', first, starts[to]);
    const ascii = text.length === starts[to]! - first;
    const keys: (string | null)[] = [];
    for (let index = from; index < to; index++) {
      const sliceable = ascii && this.hasKey(index);
      keys.push(sliceable ? text.slice(starts[index]! - first, starts[index + 1]! - first) : this.keyAt(index));
    }
    return keys;
  }

  isNull(index: number): boolean {
    return this.view.getUint32(this.columns.valueLengths + 4 * index, true) === NULL_VALUE;
  }

  valueAt(index: number): Buffer | null {
    const { values } = this.starts;
    return this.isNull(index) ? null : this.bytes.subarray(values[index], values[index + 1]! - 1);
  }

  textAt(index: number): string | null {
    return this.isNull(index) ? null : this.joinedValues(index, index + 1);
  }

  /** With commas between them. */
  joinedValues(from: number, to: number): string {
    const { values } = this.starts;
    return this.bytes.toString('utf8', values[from], values[to]! - 1);
  }

  headersAt(index: number): Headers {
    const { headers } = this.starts;
    if (!headers || headers[index] === headers[index + 1]) return NO_HEADERS;
    return JSON.parse(this.bytes.toString('utf8', headers[index], headers[index + 1]));
  }

  /** The bytes of the keys and values in a run of records. */
  bytesBetween(from: number, to: number): number {
    const { keys, values } = this.starts;
    return keys[to]! - keys[from]! + values[to]! - values[from]!;
  }

  hasKey(index: number): boolean {
    return this.view.getUint16(this.columns.keyLengths + 2 * index, true) !== NO_KEY;
  }

  get starts(): Starts {
    this.located ??= this.locate();
    return this.located;
  }

  private locate(): Starts {
    const { view, count, columns } = this;
    const all = new Uint32Array((count + 1) * (columns.headerLengths === undefined ? 2 : 3));
    let at = columns.keys;
    for (let index = 0; index <= count; index++) {
      all[index] = at;
      const length = index < count ? view.getUint16(columns.keyLengths + 2 * index, true) : 0;
      if (length !== NO_KEY) at += length;
    }
    const values = all.subarray(count + 1);
    for (let index = 0; index < count; index++) {
      values[index] = at;
      const length = view.getUint32(columns.valueLengths + 4 * index, true);
      at += length === NULL_VALUE ? 1 : length + 1;
    }
    values[count] = at;
    if (columns.headerLengths === undefined) return { keys: all, values, headers: undefined };
    const headers = values.subarray(count + 1);
    for (let index = 0; index < count; index++) {
      headers[index] = at;
      at += view.getUint32(columns.headerLengths + 4 * index, true);
    }
    headers[count] = at;
    return { keys: all, values, headers };
  }
}
