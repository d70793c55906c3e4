import { createHash } from 'node:crypto';
import { type PackedRecord, splitIntoBatches } from '../protocol/batch-builder.js';
import { DeadheatError, toDeadheatError } from '../protocol/errors.js';
import type { Pin } from '../protocol/generated/deadheat/v1/log.js';
import { LIMITS, tooLarge } from '../protocol/limits.js';
import { checkText } from '../protocol/text.js';
import { seriesId } from '../protocol/writers.js';
import { partitionLogs } from './catalog-entries.js';
import { placeOf } from './decode-records.js';
import type { Logs } from './logs.js';
import { appendBatch } from './partition-writer.js';
import type { QueueFormat } from './queue-format.js';
import { type Defaults, type Position, Spread } from './spread.js';

export function checkIdempotencyKey(key: string): void {
  checkText(key, 'The idempotency key');
  const bytes = Buffer.byteLength(key);
  if (bytes > LIMITS.idempotencyKeyBytes)
    throw tooLarge('The idempotency key', bytes, LIMITS.idempotencyKeyBytes, 'Use a UUID.');
}

/** Makes the first try's choices stand for every retry, which could otherwise pick other partitions and timestamps. */
export async function pinRequest(
  logs: Logs,
  { entry }: QueueFormat,
  key: string,
  records: readonly PackedRecord[],
  choices: Defaults & Pick<Pin, 'ends'>,
  purpose = '',
): Promise<Pin> {
  checkIdempotencyKey(key);
  const hash = createHash('sha256').update(purpose);
  for (const { key, value, valueBytes, timestamp, headers } of records) {
    hash.update(JSON.stringify([key, value === null ? null : valueBytes, timestamp, headers])).update(value ?? '');
  }
  const proposed = {
    ...choices,
    key: `${entry.id} ${key}`,
    bodyHash: hash.digest('base64url'),
    writer: seriesId(logs.world),
  };
  const pin = await logs.call(partitionLogs(entry)[0]!, 'pin', proposed);
  if (pin.bodyHash === proposed.bodyHash) return pin;
  const remedy = 'Send the same request again, or use a new key.';
  throw new DeadheatError(
    'IDEMPOTENCY_MISMATCH',
    `Queue ${entry.name}: this idempotency key was used for another request. ${remedy}`,
  );
}

/** Stores the records once, whichever process sends them with this key and however often. */
export async function appendOnce(
  logs: Logs,
  format: QueueFormat,
  records: readonly PackedRecord[],
  defaults: Defaults,
  key: string,
): Promise<Position[]> {
  const partitions = partitionLogs(format.entry);
  const touched = [...new Spread(format.entry, records, defaults).byPartition.keys()];
  const endOf = async (partition: number): Promise<[number, number]> => {
    try {
      return [partition, (await logs.call(partitions[partition]!, 'describe', {})).end];
    } catch (thrown) {
      const error = toDeadheatError(thrown).at(placeOf(format.entry.name, partition));
      if (!error.retryable) throw error;
      throw new DeadheatError(
        error.code,
        `${error.message} This call stored nothing. Send it again with the same key.`,
      );
    }
  };
  const ends = Object.fromEntries(await Promise.all(touched.map(endOf)));
  const pin = await pinRequest(logs, format, key, records, { ...defaults, ends });

  return new Spread(format.entry, records, pin).store(async (partition, own) => {
    const offsets: number[] = [];
    for (const [index, builder] of splitIntoBatches(own, format.json).entries()) {
      // A log remembers only a writer's last batch, and a retry must learn the offsets of all.
      const token = { writer: `${pin.writer}.${index}`, sequence: 1, pinned: true };
      const start = await appendBatch(logs, partitions[partition]!, token, builder.finish(), pin.ends[partition]!);
      for (let record = 0; record < builder.count; record++) offsets.push(start + record);
    }
    return offsets;
  }, true);
}
