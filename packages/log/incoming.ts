import { Batch } from '../protocol/batch.js';
import { DeadheatError } from '../protocol/errors.js';
import type { Outcome, Token, Written } from '../protocol/generated/deadheat/v1/log.js';
import { LIMITS, tooLarge } from '../protocol/limits.js';
import { faultForQueue, faultIn } from './batch-faults.js';

/** Both kinds of write check these before anything is stored, since one bad batch would stop every reader. */
export function checkedBatch(bytes: Buffer): Batch {
  if (bytes.length > LIMITS.batchBytes) throw tooLarge('The batch', bytes.length, LIMITS.batchBytes, 'Split it.');
  const batch = Batch.verified(bytes);
  refuseFault(faultIn(batch));
  return batch;
}

export function checkFitsQueue(batch: Buffer): void {
  refuseFault(faultForQueue(batch));
}

function refuseFault(fault: string | undefined): void {
  if (fault) throw new DeadheatError('INVALID_ARGUMENT', `The batch's ${fault}.`);
}

export function checkedToken(token: Token | undefined): Token {
  if (token?.writer && Buffer.byteLength(token.writer) <= LIMITS.writerIdLength && token.sequence > 0) return token;
  const needed = `a writer of 1 to ${LIMITS.writerIdLength} bytes and a sequence above 0`;
  throw new DeadheatError('INVALID_ARGUMENT', `A write needs a token with ${needed}.`);
}

export function otherBytes({ writer, sequence }: Token): DeadheatError {
  const cause = `Writer ${writer} has already stored sequence ${sequence} with other records.`;
  return new DeadheatError('IDEMPOTENCY_MISMATCH', `${cause} A writer that starts again needs a new id.`);
}

export function written(outcome: Outcome, offset = 0, link = 0): Written {
  return { outcome, offset, link };
}
