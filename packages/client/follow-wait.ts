import { LIMITS } from '../protocol/limits.js';
import { FOLLOW_WAIT_MS } from './logs.js';

/**
 * A wait that ends with nothing costs a read of the store, so the next is long. It delays no record: every replica has the
 * read, and the one that commits needs no hint.
 */
export function followWaitMs(lastWasEmpty: boolean): number {
  return lastWasEmpty ? LIMITS.waitMs : FOLLOW_WAIT_MS;
}
