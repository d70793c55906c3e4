import { DeadheatError, messageOf } from '../protocol/errors.js';
import { type Codec, codecs } from '../sdk/codec.js';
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

/** A caller by gRPC may have stored any bytes in a register, and one by Exchange in a queue. */
export function storedToJson(codec: Codec<unknown>, stored: Buffer): unknown {
  try {
    return valueToJson(codec.decode(stored));
  } catch (error) {
    const cause = `A stored value is not ${codec.name} (${messageOf(error)}).`;
    throw new DeadheatError('INVALID_VALUE', `${cause} Read its bytes by gRPC.`, { cause: error });
  }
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
