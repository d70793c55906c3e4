import { BinaryReader } from '@bufbuild/protobuf/wire';
import type { MethodDefinition } from '@grpc/grpc-js';
import { DeadheatError, messageOf } from '../protocol/errors.js';
import { LIMITS, tooMany } from '../protocol/limits.js';

/** The fields that a request has beside its list. */
const OTHER_FIELDS_MAX = 8;
/** A tag and a length. */
const FIELD_BYTES_MIN = 2;

/** grpc-js would answer a request that it can't decode with a bare INTERNAL, so the error takes the request's place. */
export function explainingRequests<Request>(
  method: MethodDefinition<Request, unknown>,
): MethodDefinition<Request | DeadheatError, unknown> {
  const requestDeserialize = (bytes: Buffer): Request | DeadheatError => {
    try {
      return hasTooManyFields(bytes) ? tooManyItems() : method.requestDeserialize(bytes);
    } catch (error) {
      const remedy = 'Numbers must be below 2^53, and a timestamp is in milliseconds.';
      return new DeadheatError('INVALID_ARGUMENT', `The request can't be read: ${messageOf(error)}. ${remedy}`);
    }
  };
  return { ...method, requestDeserialize } as MethodDefinition<Request | DeadheatError, unknown>;
}

export function tooManyItems(): DeadheatError {
  return tooMany('records, entries or operations in one request', LIMITS.requestItems, 'Send fewer at once.');
}

/** Two bytes can stand for an object of hundreds, so they are counted before any is made. */
function hasTooManyFields(message: Buffer): boolean {
  if (message.length <= FIELD_BYTES_MIN * LIMITS.requestItems) return false;
  const reader = new BinaryReader(message);
  for (let fields = 0; reader.pos < reader.len; fields++) {
    if (fields === LIMITS.requestItems + OTHER_FIELDS_MAX) return true;
    reader.skip(reader.tag()[1]);
  }
  return false;
}
