import { createHash } from 'node:crypto';
import { Pin } from '../protocol/generated/deadheat/v1/log.js';
import { PIN_LIFE_MS } from '../protocol/policy.js';
import type { Store } from '../store/store.js';
import { unwrap, wrap } from './envelope.js';
import { listAll } from './list-all.js';

const PIN_CELL_PREFIX = 'pin/';
const PIN = 'An idempotency key';

/** Each pin has its own cell, so that a day of them doesn't weigh on any log's head. */
export async function placePin(store: Store, pin: Pin): Promise<Pin> {
  const cell = PIN_CELL_PREFIX + createHash('sha256').update(pin.key).digest('base64url');
  for (;;) {
    const commit = { version: Math.max(1, pin.arrivedAt), head: wrap(Pin, pin), puts: [], deletes: [] };
    if (await store.commit(cell, 0, commit)) return pin;
    const standing = await store.read(cell);
    if (standing) return unwrap(Pin, standing.head, PIN);
  }
}

export async function removeExpiredPins(store: Store, now: number): Promise<void> {
  for await (const { cell, version, head } of listAll(store, PIN_CELL_PREFIX)) {
    if (unwrap(Pin, head, PIN).arrivedAt + PIN_LIFE_MS < now) await store.remove(cell, version);
  }
}
