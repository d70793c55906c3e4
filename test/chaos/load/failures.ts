import { setTimeout as sleep } from 'node:timers/promises';
import { DeadheatError, hasCode } from '../../../packages/protocol/errors.js';

/** Faults excuse only these. Any other failure of a valid request is a violation. */
export function rethrowUnlessExcused(error: unknown): void {
  if (!(hasCode(error, 'OUTCOME_UNKNOWN') || (error instanceof DeadheatError && error.retryable))) throw error;
}

/** Repeats a request that has an idempotency key. */
export async function untilAnswered<T>(request: () => Promise<T>): Promise<T> {
  for (; ; await sleep(100)) {
    try {
      return await request();
    } catch (error) {
      rethrowUnlessExcused(error);
    }
  }
}
