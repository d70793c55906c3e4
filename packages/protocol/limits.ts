import { DeadheatError } from './errors.js';

/** Every size that a caller controls. The byte limits are chosen so that any commit fits etcd's 1.5 MiB. */
export const LIMITS = {
  keyBytes: 16_384,
  /** A record's key, value and headers together. */
  recordBytes: 1_048_576,
  /** One batch, swap or step. It fits the largest record with room to spare. */
  batchBytes: 1_200_000,
  batchRecords: 65_535,
  /** These four keep a log's head under 200,000 bytes. */
  writerIdLength: 32,
  shardsWritingToPartition: 2_800,
  holdNameLength: 140,
  holdsOnPartition: 180,
  /** One gRPC message or HTTP body. */
  requestBytes: 16 * 1_048_576,
  bundleBytes: 15 * 1_048_576,
  resultBytes: 15 * 1_048_576,
  jsonDepth: 500,
  partitions: 1_024,
  pageRecords: 10_000,
  waitMs: 60_000,
  idempotencyKeyBytes: 1_024,
} as const;

export function tooLarge(what: string, bytes: number, bytesMax: number, remedy: string): DeadheatError {
  const [size, limit] = [bytes, bytesMax].map((count) => count.toLocaleString('en'));
  return new DeadheatError('TOO_LARGE', `${what} has ${size} bytes, and the limit is ${limit}. ${remedy}`);
}
