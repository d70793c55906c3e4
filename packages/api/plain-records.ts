import { encodeEach, packRecord } from '../client/encode-record.js';
import type { QueueFormat } from '../client/queue-format.js';
import type { PackedRecord } from '../protocol/batch-builder.js';
import type { NewRecord } from '../protocol/generated/deadheat/v1/queue.js';
import { readJson } from '../protocol/json-read.js';
import { readUtf8 } from '../protocol/text.js';
import { codecs } from '../sdk/codec.js';

/** A plain caller's bytes are stored as they came, once they are known to be what the queue's codec can read. */
export function packPlainRecords(format: QueueFormat, records: readonly NewRecord[], now: number): PackedRecord[] {
  return encodeEach(format, records, ({ key = null, value, timestamp, headers }) => {
    const record = packRecord(format, key, value ?? null, timestamp, headers, now);
    if (value === undefined || format.codec === codecs.bytes) return record;
    const text = readUtf8(value);
    return format.json && readJson(text) === null ? packRecord(format, key, null, timestamp, headers, now) : record;
  });
}
