import { ALL_JSON, Batch } from '../protocol/batch.js';
import { toDeadheatError } from '../protocol/errors.js';
import type { Frame } from '../protocol/generated/deadheat/v1/log.js';
import type { QueueRecord } from '../sdk/queue.js';
import { type QueueFormat, validated } from './queue-format.js';

/** A batch and the offset at which it begins. */
export interface PlacedBatch {
  readonly frame: Frame;
  readonly batch: Batch;
}

export function openFrame(frame: Frame): PlacedBatch {
  try {
    return { frame, batch: Batch.verified(frame.batch) };
  } catch (error) {
    throw toDeadheatError(error).at(`Offset ${frame.offset}`);
  }
}

export function placeOf(queue: string, partition: number): string {
  return `Queue ${queue}, partition ${partition}`;
}

/** Stops before a value that can't be decoded, and throws only if that is the first. */
export function decodeRecords(
  format: QueueFormat,
  partition: number,
  { frame, batch }: PlacedBatch,
  first: number,
  stop: number,
): QueueRecord[] {
  const queue = format.entry.name;
  const keys = batch.keys(first, stop);
  const parsed = format.json ? parseAtOnce(batch, first, stop) : undefined;
  const records: QueueRecord[] = [];
  for (let index = first; index < stop; index++) {
    const offset = frame.offset + batch.offsetAt(index);
    let value: unknown;
    try {
      value = parsed
        ? parsed[index - first]
        : batch.isNull(index)
          ? null
          : format.codec.decode(Buffer.from(batch.valueAt(index)!));
      if (format.schema && value !== null) value = validated(format.schema, value);
    } catch (error) {
      if (index > first) break;
      throw toDeadheatError(error, 'INVALID_VALUE').at(`${placeOf(queue, partition)}, offset ${offset}`);
    }
    const [key, timestamp] = [keys[index - first] ?? null, batch.timestampAt(index)];
    records.push({ queue, key, value, timestamp, partition, offset, headers: batch.headersAt(index) });
  }
  return records;
}

/** Only values that were each checked when written can be joined: otherwise `1,2` would pass for two. */
function parseAtOnce(batch: Batch, first: number, stop: number): unknown[] | undefined {
  if (!(batch.flags & ALL_JSON) || first === stop) return undefined;
  try {
    const values: unknown[] = JSON.parse(`[${batch.joinedValues(first, stop)}]`);
    return values.length === stop - first ? values : undefined;
  } catch {
    return undefined;
  }
}
