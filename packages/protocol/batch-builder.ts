import { crc32 } from 'node:zlib';
import { ALL_JSON, AT, BATCH_FORMAT, columnsOf, HAS_HEADERS, HAS_LATENESS, type Headers, NO_HEADERS } from './batch.js';
import { Column } from './batch-column.js';
import { LIMITS } from './limits.js';

/** As the length of a key or value, it is written as all ones. */
const ABSENT = -1;
/** The most that the fixed-width columns and the comma take for one record. */
const RECORD_OVERHEAD_BYTES = 19;

/** A record that is measured and ready for a batch. Text is stored as UTF-8. */
export interface PackedRecord {
  readonly key: string | null;
  readonly value: string | Uint8Array | null;
  readonly timestamp: number;
  /** JSON, or empty for none. */
  readonly headers: string;
  readonly keyBytes: number;
  readonly valueBytes: number;
  /** Of the key, value and headers. */
  readonly bytes: number;
}

export function pack(
  key: string | null,
  value: string | Uint8Array | null,
  timestamp: number,
  headerMap: Headers = NO_HEADERS,
): PackedRecord {
  const keyBytes = key === null ? 0 : Buffer.byteLength(key);
  const valueBytes = value === null ? 0 : Buffer.byteLength(value);
  const headers = headerMap === NO_HEADERS || Object.keys(headerMap).length === 0 ? '' : JSON.stringify(headerMap);
  const bytes = keyBytes + valueBytes + (headers === '' ? 0 : Buffer.byteLength(headers));
  return { key, value, timestamp, headers, keyBytes, valueBytes, bytes };
}

interface Shape {
  /** By default each record takes an offset, and an empty batch leaves a hole of one. */
  span?: number;
  watermark?: number;
}

export class BatchBuilder {
  /** An upper bound on the encoded size, but for lateness. */
  bytes: number = AT.body;
  private readonly timestamps: number[] = [];
  private readonly keyLengths: number[] = [];
  private readonly valueLengths: number[] = [];
  /** These two are absent while all are 0. */
  private headerLengths: number[] | undefined;
  private lateness: number[] | undefined;
  private readonly keys = new Column();
  private readonly values = new Column();
  private readonly headers = new Column();
  private hasNull = false;

  /** `json` is the caller's word that every value is one whole JSON text. */
  constructor(readonly json: boolean) {}

  get count(): number {
    return this.timestamps.length;
  }

  fits(record: PackedRecord): boolean {
    return this.count < LIMITS.batchRecords && this.bytes + record.bytes + RECORD_OVERHEAD_BYTES <= LIMITS.batchBytes;
  }

  add({ key, value, timestamp, headers, keyBytes, valueBytes, bytes }: PackedRecord, lateness = 0): void {
    const headerBytes = bytes - keyBytes - valueBytes;
    if (headerBytes > 0) this.headerLengths ??= this.timestamps.map(() => 0);
    if (lateness > 0) this.lateness ??= this.timestamps.map(() => 0);
    this.headerLengths?.push(headerBytes);
    this.lateness?.push(lateness);
    this.timestamps.push(timestamp);
    this.keyLengths.push(key === null ? ABSENT : keyBytes);
    this.valueLengths.push(value === null ? ABSENT : valueBytes);

    if (key !== null) this.keys.addText(key, keyBytes);
    if (typeof value === 'string') this.values.addText(value, valueBytes);
    else if (value !== null) this.values.addBytes(value);
    else this.hasNull = true;
    this.values.addText(',', 1);
    if (headerBytes > 0) this.headers.addText(headers, headerBytes);
    this.bytes += bytes + RECORD_OVERHEAD_BYTES;
  }

  finish({ span = Math.max(1, this.count), watermark = -Infinity }: Shape = {}): Buffer {
    const { count, timestamps, keyLengths, valueLengths, headerLengths, lateness, keys, values, headers } = this;
    const flags =
      (this.json && !this.hasNull ? ALL_JSON : 0) | (headerLengths ? HAS_HEADERS : 0) | (lateness ? HAS_LATENESS : 0);
    const columns = columnsOf(count, span, flags);
    const latenessAt = columns.keys + keys.bytes + values.bytes + headers.bytes;
    const bytes = Buffer.allocUnsafe(latenessAt + (lateness ? 8 * count : 0));
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let newest = -Infinity;
    for (let index = 0; index < count; index++) {
      if (timestamps[index]! > newest) newest = timestamps[index]!;
      view.setFloat64(AT.body + 8 * index, timestamps[index]!, true);
      view.setUint16(columns.keyLengths + 2 * index, keyLengths[index]!, true);
      view.setUint32(columns.valueLengths + 4 * index, valueLengths[index]!, true);
      if (headerLengths) view.setUint32(columns.headerLengths! + 4 * index, headerLengths[index]!, true);
      if (lateness) view.setFloat64(latenessAt + 8 * index, lateness[index]!, true);
    }
    headers.copyTo(bytes, values.copyTo(bytes, keys.copyTo(bytes, columns.keys)));
    return sealBatch(bytes, { flags, count, span, newest, watermark });
  }
}

/** Writes the header before finished columns. */
export function sealBatch(
  bytes: Buffer,
  header: Record<'flags' | 'count' | 'span' | 'newest' | 'watermark', number>,
): Buffer {
  bytes[AT.format] = BATCH_FORMAT;
  bytes[AT.flags] = header.flags;
  bytes.writeUInt32LE(header.count, AT.count);
  bytes.writeUInt32LE(header.span, AT.span);
  bytes.writeDoubleLE(header.newest, AT.newest);
  bytes.writeDoubleLE(header.watermark, AT.watermark);
  bytes.writeUInt32LE(crc32(bytes.subarray(AT.flags)), AT.checksum);
  return bytes;
}

/** The records in order, in as few batches as hold them. */
export function splitIntoBatches(records: Iterable<PackedRecord>, json: boolean): BatchBuilder[] {
  const builders: BatchBuilder[] = [];
  for (const record of records) {
    if (!builders.at(-1)?.fits(record)) builders.push(new BatchBuilder(json));
    builders.at(-1)!.add(record);
  }
  return builders;
}
