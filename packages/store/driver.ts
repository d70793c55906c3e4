import { DeadheatError, messageOf } from '../protocol/errors.js';
import type { BlobQuery } from './store.js';
import { withoutPassword } from './url.js';

export interface StoreOptions {
  /** Two namespaces under one URL never see each other's cells. */
  readonly namespace: 'queue' | 'state';
  /** Told of trouble that no call reports, such as a lost connection for change hints. */
  onProblem(message: string): void;
}

export const CONNECT_TIMEOUT_MS = 2500;
export const CALL_TIMEOUT_MS = 5000;

/** Bounds the work of a read whose blobs are tiny. */
export const READ_BLOBS_MAX = 1024;

/** Sorts after every cell id that starts with `prefix`, and before the rest. */
export function prefixEnd(prefix: string): string {
  return `${prefix}~`;
}

/** The leading blobs that a read gives. Takes no more from `blobs` than it keeps. */
export function takeWithin<T>(query: BlobQuery, blobs: Iterable<T>, sizeOf: (blob: T) => number): T[] {
  const taken: T[] = [];
  let bytes = 0;
  for (const blob of blobs) {
    taken.push(blob);
    bytes += sizeOf(blob);
    if (bytes >= query.bytesMax) break;
  }
  return taken;
}

export function storeUnavailable(url: string, cause: unknown, remedy: string): DeadheatError {
  return new DeadheatError('STORE_UNAVAILABLE', describe(url, 'is unavailable', cause, remedy), { cause });
}

export function storeFull(url: string, cause: unknown, remedy: string): DeadheatError {
  return new DeadheatError('STORE_FULL', describe(url, 'is full', cause, remedy), { cause });
}

function describe(url: string, state: string, cause: unknown, remedy: string): string {
  return `The store ${withoutPassword(url)} ${state} (${messageOf(cause).trim()}). ${remedy}`;
}
