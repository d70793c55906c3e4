import { DeadheatError } from '../protocol/errors.js';
import { codecs } from '../sdk/codec.js';
import type { QueueRecord } from '../sdk/queue.js';
import type { QueueFormat } from './queue-format.js';

// How HTTP and the command line show values: JSON as it is, text as a string, and anything else as base64.

export function valueFromJson({ codec }: QueueFormat, json: unknown): unknown {
  if (codec !== codecs.bytes || json === null) return json;
  const bytes = Buffer.from(String(json), 'base64');
  if (bytes.toString('base64') === json) return bytes;
  throw new DeadheatError('INVALID_VALUE', 'This queue holds bytes, so a value must be a base64 string.');
}

export function valueToJson(value: unknown): unknown {
  return value instanceof Uint8Array ? Buffer.from(value).toString('base64') : value;
}

export function recordToJson({
  partition,
  offset,
  key,
  value,
  timestamp,
  headers,
}: Omit<QueueRecord, 'queue'>): object {
  return {
    partition,
    offset,
    key,
    value: valueToJson(value),
    timestamp,
    headers: Object.keys(headers).length > 0 ? headers : undefined,
  };
}
