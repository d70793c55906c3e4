import { type ChannelOptions, Metadata, type ServiceError, type StatusObject, status } from '@grpc/grpc-js';
import { DeadheatError, ERROR_CODES, fromFailure, toDeadheatError } from '../protocol/errors.js';
import { ExchangeRequest, ExchangeResponse, LogServiceService } from '../protocol/generated/deadheat/v1/log.js';
import { LIMITS } from '../protocol/limits.js';
import { encode } from '../protocol/wire.js';
import { HUNG_UP } from './tls-failures.js';

const CODE_TRAILER = 'deadheat-code';
/** A status travels in a header, and many clients refuse headers over 8 KB. */
const DETAILS_LENGTH_MAX = 2_400;

export const GRPC_OPTIONS: ChannelOptions = {
  'grpc.max_receive_message_length': LIMITS.requestBytes,
  // The default of 64 KB would cost a large batch a dozen round trips.
  'grpc-node.flow_control_window': 8 * 1_048_576,
  'grpc.keepalive_time_ms': 30_000,
  'grpc.enable_channelz': 0,
};

/** LogService's one method, with the quicker encoding. */
export const LOG_SERVICE = {
  exchange: {
    ...LogServiceService.exchange,
    requestSerialize: (request: ExchangeRequest): Buffer => encode(ExchangeRequest, request),
    responseSerialize: (response: ExchangeResponse): Buffer => encode(ExchangeResponse, response),
  },
};

export function toStatus(error: unknown): StatusObject {
  const { code, message } = toDeadheatError(error);
  const metadata = new Metadata();
  metadata.set(CODE_TRAILER, code);
  return { code: ERROR_CODES[code].grpc, details: message.slice(0, DETAILS_LENGTH_MAX).toWellFormed(), metadata };
}

export function fromStatus(error: ServiceError, address: string): DeadheatError {
  const [code] = error.metadata?.get(CODE_TRAILER) ?? [];
  if (code) return fromFailure({ code: String(code), message: error.details });
  if (error.code === status.RESOURCE_EXHAUSTED) return new DeadheatError('TOO_LARGE', error.details);
  const cause = (error.details ?? error.message).replace(
    /^No connection established\. Last error: (Error: )?|\.? Resolution note.*$/g,
    '',
  );
  const remedy = HUNG_UP.test(error.details ?? '')
    ? 'If it speaks TLS, so must its callers.'
    : 'Check it with `deadheat status`.';
  return new DeadheatError('UNAVAILABLE', `${address} can't be reached: ${cause}. ${remedy}`);
}
