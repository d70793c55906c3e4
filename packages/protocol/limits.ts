import { DeadheatError } from './errors.js';

/** Every size, count and depth that a caller controls. The byte limits are chosen so that any commit fits etcd's 1.5 MiB. */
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
  /** Fits the largest key escaped in a URL, beside a cursor that holds another. */
  httpHeadBytes: 98_304,
  bundleBytes: 15 * 1_048_576,
  resultBytes: 15 * 1_048_576,
  jsonDepth: 500,
  partitions: 1_024,
  pageRecords: 10_000,
  waitMs: 60_000,
  idempotencyKeyBytes: 1_024,
  /** Records, entries or operations in one request. */
  requestItems: 200_000,
  /** Objects and arrays in one HTTP body. */
  jsonObjects: 2_000_000,
  /** The entries in one answer to a plain Get or Watch, and in all that a process is making. */
  registerBytes: 64 * 1_048_576,
  queues: 10_000,
  groupMembers: 1_024,
  /** What a client has taken to append and not yet stored. */
  unstoredBytes: 256 * 1_048_576,

  // The rest are for each process.
  /** On each of its ports. */
  connections: 10_000,
  callsInProgress: 4_000,
  subscribers: 4_000,
  /** By all subscribers to whole queues together. */
  followedPartitions: 100_000,
  exchanges: 4_000,
  operationsInProgress: 50_000,
  plainBytesInProgress: 10 * 1_048_576,
  packedBytesInProgress: 32 * 1_048_576,
  /** How many plain requests may wait for room, and for how long. */
  requestsWaiting: 300,
  admissionMs: 10_000,
  unreadBytes: 64 * 1_048_576,
  unreadBytesOfExchange: 8 * 1_048_576,
  /** How long a caller may sit on memory that others need. */
  stallMs: 2_000,
} as const;

export function tooLarge(what: string, bytes: number, bytesMax: number, remedy: string): DeadheatError {
  const [size, limit] = [bytes, bytesMax].map((count) => count.toLocaleString('en'));
  return new DeadheatError('TOO_LARGE', `${what} has ${size} bytes, and the limit is ${limit}. ${remedy}`);
}

export function tooMany(what: string, countMax: number, remedy: string): DeadheatError {
  return new DeadheatError('TOO_LARGE', `There may be at most ${countMax.toLocaleString('en')} ${what}. ${remedy}`);
}
