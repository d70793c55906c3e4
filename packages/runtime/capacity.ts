import { DeadheatError } from '../protocol/errors.js';
import type { Page } from '../protocol/generated/deadheat/v1/log.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';
import { bytesOfFrames } from '../protocol/operations.js';
import { Allowance } from './allowance.js';

/** What the readers of a process are given at once, between them. */
const ALL_PORTIONS_BYTES = 16 * 1_048_576;
const PORTION_BYTES_MIN = 16_384;

/** A number of things that may be open at once. */
export class Seats {
  used = 0;
  refusals = 0;

  constructor(
    readonly max: number,
    private readonly what: string,
  ) {}

  /** Gives the refusal if they are not free, and has then taken none. */
  take(count = 1): DeadheatError | undefined {
    if (this.used + count > this.max) {
      this.refusals++;
      return overloaded(`it takes ${this.max.toLocaleString('en')} ${this.what} at once`);
    }
    this.used += count;
    return undefined;
  }

  leave(count = 1): void {
    this.used -= count;
  }
}

/** Memory belongs to the process, so all its ports and connections draw on these. */
export const capacity = {
  /** Plain requests, which take several times their size once they are decoded. */
  plainRequests: new Allowance(LIMITS.plainBytesInProgress),
  /** Batches that have come by Exchange, until they are stored. */
  packedRequests: new Allowance(LIMITS.packedBytesInProgress),
  /** Answers that their callers have yet to take. */
  answers: new Allowance(LIMITS.unreadBytes),
  calls: new Seats(LIMITS.callsInProgress, 'calls'),
  subscribers: new Seats(LIMITS.subscribers, 'subscribers'),
  followedPartitions: new Seats(LIMITS.followedPartitions, 'followed partitions'),
  gatheredBytes: new Seats(LIMITS.registerBytes, "bytes of registers' entries"),
  exchanges: new Seats(LIMITS.exchanges, 'Exchange streams'),
  operations: new Seats(LIMITS.operationsInProgress, 'Exchange operations'),
};

export function overloaded(cause: string): DeadheatError {
  return new DeadheatError(
    'OVERLOADED',
    `This process is full: ${cause}. Retry later, send less at once, or add replicas.`,
  );
}

/** How much to read for one caller at a time. The more there are, the less each gets, and the less one that stalls holds. */
export function portionBytes(bytesMax: number, sharers: number): number {
  const readers = capacity.subscribers.used + capacity.calls.used;
  return Math.min(bytesMax, Math.max(PORTION_BYTES_MIN, Math.floor(ALL_PORTIONS_BYTES / readers / sharers)));
}

/** A read may wait long, so it reserves nothing. If its page comes when there is no room, that is dropped and read again. */
export function readWithinRoom(read: () => Promise<Page>, lifetime: Lifetime): Promise<Page> {
  const { answers } = capacity;
  const readAgain = (bytes: number): Promise<Page> =>
    answers.reserve(bytes, lifetime).then(() => read().finally(() => answers.refund(bytes)));
  return read().then((page) => {
    const bytes = bytesOfFrames(page.frames);
    return answers.fits(bytes) ? page : readAgain(bytes);
  });
}
