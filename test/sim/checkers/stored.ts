import { Batch } from '../../../packages/protocol/batch.js';
import type { Frame } from '../../../packages/protocol/generated/deadheat/v1/log.js';
import { Blob, Head } from '../../../packages/protocol/generated/deadheat/v1/stored.js';

// The checkers share only the stored formats with the shipped code, and none of its logic.

const ENVELOPE_BYTES = 5;

export interface StoredRecord {
  readonly offset: number;
  readonly key: string | null;
  /** One character for each byte. */
  readonly value: string | null;
  readonly timestamp: number;
}

export function headIn(bytes: Buffer): Head {
  return Head.decode(bytes.subarray(ENVELOPE_BYTES));
}

export function framesIn(blob: Buffer): Frame[] {
  return Blob.decode(blob.subarray(ENVELOPE_BYTES)).frames;
}

export function recordsIn(frame: Frame): StoredRecord[] {
  const batch = new Batch(frame.batch);
  const records = [];
  for (let index = 0; index < batch.count; index++) {
    records.push({
      offset: frame.offset + batch.offsetAt(index),
      key: batch.keyAt(index),
      value: batch.valueAt(index)?.toString('latin1') ?? null,
      timestamp: batch.timestampAt(index),
    });
  }
  return records;
}

export function isSame(a: StoredRecord, b: StoredRecord): boolean {
  return a.offset === b.offset && a.key === b.key && a.value === b.value && a.timestamp === b.timestamp;
}

/** Each key's last value, without the deleted keys. */
export function tableOf(records: Iterable<Pick<StoredRecord, 'key' | 'value'>>): Map<string | null, string> {
  const table = new Map<string | null, string>();
  for (const { key, value } of records) {
    if (value === null) table.delete(key);
    else table.set(key, value);
  }
  return table;
}

export function show(table: ReadonlyMap<string | null, string>): string {
  return [...table].sort().join(' ');
}
