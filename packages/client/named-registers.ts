import { createHash } from 'node:crypto';
import type { Batch } from '../protocol/batch.js';
import { DeadheatError, hasCode } from '../protocol/errors.js';
import type { Cursor, LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type {
  CompareAndSwapRequest,
  CompareAndSwapResponse,
  Entry,
  GetStateRequest,
  GetStateResponse,
  WatchRequest,
  WatchResponse,
} from '../protocol/generated/deadheat/v1/state.js';
import { sleep } from '../protocol/lifetime.js';
import { LIMITS, tooLarge } from '../protocol/limits.js';
import { DEFAULT_BACKEND } from '../protocol/operations.js';
import { REGISTER_POLICY } from '../protocol/policy.js';
import { checkText } from '../protocol/text.js';
import { checkIdempotencyKey } from './idempotency.js';
import { FOLLOW_WAIT_MS, type Logs } from './logs.js';
import { pushBatch } from './push-at.js';
import { encodeSwap, loadRegister, type RegisterUpdate, readRegister, readRegisterValue } from './register.js';

// Registers for applications, by key. Their logs have a prefix of their own, so no key reaches a handler's state.

/** With a queue's name, the key of the register that remembers the files loaded into it. */
export const LOADS_KEY_PREFIX = 'deadheat/loads/';
const UNWRITTEN_LOOK_MS = 250;

type EntryAt = (batch: Batch, index: number) => Buffer | null;

const asBytes: EntryAt = (batch, index) => batch.valueAt(index);
const toEntries = (changes: Map<string, Buffer | null>): Entry[] =>
  [...changes].map(([key, value]) => ({ key, value: value ?? undefined }));

function checkKey(key: string, what: string): void {
  checkText(key, what);
  if (key === '') throw new DeadheatError('INVALID_ARGUMENT', `${what} must not be empty.`);
  if (Buffer.byteLength(key) > LIMITS.keyBytes)
    throw tooLarge(what, Buffer.byteLength(key), LIMITS.keyBytes, 'Use a hash of it.');
}

export function registerLog(key: string): LogRef {
  checkKey(key, "A register's key");
  const id = `kv/${createHash('sha256').update(key).digest('base64url')}`;
  return { kind: 'state', backend: DEFAULT_BACKEND, id, key };
}

export async function getRegister(
  logs: Logs,
  { key, withEntries }: GetStateRequest,
  entryAt = asBytes,
): Promise<GetStateResponse> {
  try {
    const whole = withEntries ? await loadRegister(logs, registerLog(key), entryAt) : undefined;
    const { cursor, value } = whole ?? (await readRegisterValue(logs, registerLog(key)));
    return { version: cursor.offset, value, entries: whole ? toEntries(whole.changes) : [] };
  } catch (error) {
    if (hasCode(error, 'LOG_NOT_FOUND')) return { version: 0, entries: [] };
    throw error;
  }
}

export async function swapRegister(logs: Logs, request: CompareAndSwapRequest): Promise<CompareAndSwapResponse> {
  const { key, expectedVersion: offset, value, entries, idempotencyKey } = request;
  const log = registerLog(key);
  if (!Number.isSafeInteger(offset) || offset < 0)
    throw new DeadheatError('INVALID_ARGUMENT', `${offset} is no version.`);
  if (value.length > LIMITS.recordBytes)
    throw tooLarge('The value', value.length, LIMITS.recordBytes, 'Split it into entries.');
  for (const entry of entries) checkKey(entry.key, "An entry's key");
  checkIdempotencyKey(idempotencyKey);
  const batch = encodeSwap(value, new Map(entries.map((entry) => [entry.key, entry.value ?? null])));
  // A swap has nothing to pin: its version fixes its place, so its key and bytes can name it.
  const named = idempotencyKey && createHash('sha256').update(batch).update(idempotencyKey).digest('base64url');
  const token = {
    writer: named.slice(0, LIMITS.writerIdLength) || logs.world.randomId(),
    sequence: 1,
    pinned: named !== '',
  };
  try {
    if (offset === 0) await logs.call(log, 'create', REGISTER_POLICY);
    const { stored, end } = await pushBatch(logs, log, { token, batch, offset }, 1);
    return { swapped: stored, version: end };
  } catch (error) {
    if (!hasCode(error, 'LOG_NOT_FOUND', 'OFFSET_OUT_OF_RANGE')) throw error;
    const { version } = await getRegister(logs, { key, withEntries: false });
    // It may have reached the expected version since, and a refusal must not name that one.
    return version === offset ? swapRegister(logs, request) : { swapped: false, version };
  }
}

/** For a caller that may only read. Watching would make the register's log, and it must leave nothing in the store. */
async function untilWritten(logs: Logs, key: string): Promise<void> {
  while ((await getRegister(logs, { key, withEntries: false })).version === 0)
    await sleep(logs.world, UNWRITTEN_LOOK_MS, logs.lifetime);
}

/** Ends with RESYNC if it may have missed the deletion of an entry. */
export async function* watchRegister(
  logs: Logs,
  { key, fromVersion }: WatchRequest,
  mayWrite: boolean,
  entryAt = asBytes,
): AsyncGenerator<WatchResponse> {
  const log = registerLog(key);
  const patient = logs.within(logs.lifetime, Infinity);
  await (mayWrite ? logs.call(log, 'create', REGISTER_POLICY) : untilWritten(logs, key));
  for (let cursor: Cursor | undefined = fromVersion > 0 ? { offset: fromVersion, compactedSeen: 0 } : undefined; ; ) {
    const update: RegisterUpdate<Buffer> = await readRegister(patient, log, cursor, {
      waitMs: FOLLOW_WAIT_MS,
      entryAt,
    });
    cursor = update.cursor;
    if (update.value) yield { version: cursor.offset, value: update.value, entries: toEntries(update.changes) };
  }
}
