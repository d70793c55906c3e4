import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Operation, Read, Write } from '../checkers/linearizability.js';
import { rethrowUnlessExcused } from './failures.js';
import type { PlainApi } from './plain-api.js';

const PAUSE_MS_MAX = 600;
const KEYED_TRIES = 3;

/** A queue of one partition, or a register, with all that its callers asked and were told. */
export abstract class History {
  readonly operations: Operation[] = [];
  /** The greatest length that any caller was told. */
  protected length = 0;

  constructor(readonly name: string) {}

  /** Calls through every door at once, in bursts, since only calls that overlap can race. */
  async record(doors: readonly PlainApi[], stop: AbortSignal): Promise<void> {
    const underWay = new Map<PlainApi, Promise<unknown>>();
    const failures: unknown[] = [];
    for (; !stop.aborted && failures.length === 0; await sleep(randomInt(PAUSE_MS_MAX))) {
      for (const door of doors.filter((one) => !underWay.has(one))) {
        const calls = this.callOnce(door, doors).then(() => this.read(door).catch(rethrowUnlessExcused));
        underWay.set(
          door,
          calls.catch((error) => failures.push(error)).finally(() => underWay.delete(door)),
        );
      }
    }
    await Promise.all(underWay.values());
    if (failures.length > 0) throw failures[0];
  }

  /** Reads all that is stored, which settles the writes in doubt. */
  abstract readBack(door: PlainApi): Promise<void>;
  protected abstract read(door: PlainApi): Promise<unknown>;
  protected abstract chooseSlot(): number | undefined;
  protected abstract send(door: PlainApi, value: string, at: number | undefined, key: string): Promise<Write['answer']>;

  protected async noteRead(call: () => Promise<Pick<Read, 'from' | 'limit' | 'values' | 'length'>>) {
    const calledAt = performance.now();
    const read = await call();
    this.operations.push({ kind: 'read', ...read, calledAt, returnedAt: performance.now() });
    this.length = Math.max(this.length, read.length);
    return read;
  }

  /** Half of the writes have an idempotency key, and go on to other doors when one fails. That is still one write. */
  private async callOnce(first: PlainApi, doors: readonly PlainApi[]): Promise<void> {
    const [value, at, key] = [randomUUID(), this.chooseSlot(), randomInt(2) ? randomUUID() : ''];
    const calledAt = performance.now();
    let answer: Write['answer'] = 'unknown';
    for (let tries = 0; answer === 'unknown' && tries < (key ? KEYED_TRIES : 1); tries++) {
      const door = doors[(doors.indexOf(first) + tries) % doors.length]!;
      answer = (await this.send(door, value, at, key).catch(rethrowUnlessExcused)) ?? 'unknown';
    }
    this.operations.push({ kind: 'write', value, at, answer, calledAt, returnedAt: performance.now() });
  }
}

export class QueueHistory extends History {
  async readBack(door: PlainApi) {
    for (let from = 0, length = 1; from < length; ) {
      const read = await this.readFrom(door, from, 1_000);
      if (read.values.length === 0) return;
      [from, length] = [from + read.values.length, read.length];
    }
  }

  protected read(door: PlainApi) {
    return this.readFrom(door, Math.max(0, this.length - randomInt(4)), 5);
  }

  protected chooseSlot() {
    return randomInt(3) === 0 ? undefined : this.length;
  }

  protected async send(door: PlainApi, value: string, at: number | undefined, key: string) {
    if (at === undefined) return { slot: (await door.append(this.name, value, key)).offset };
    const { stored, end } = await door.pushAt(this.name, at, value, key);
    return stored ? { slot: end - 1 } : { refusedAtLength: end };
  }

  private readFrom(door: PlainApi, from: number, limit: number) {
    return this.noteRead(async () => {
      const { records, end } = await door.get(this.name, from, limit);
      return { from, limit, values: records.map(({ value }) => value), length: end };
    });
  }
}

export class RegisterHistory extends History {
  async readBack(door: PlainApi) {
    await this.read(door);
  }

  protected read(door: PlainApi) {
    return this.noteRead(async () => {
      const { version, value } = await door.getState(this.name);
      return { from: Math.max(0, version - 1), limit: 1, values: value ? [value] : [], length: version };
    });
  }

  protected chooseSlot() {
    return this.length;
  }

  protected async send(door: PlainApi, value: string, at: number, key: string) {
    const { swapped, version } = await door.compareAndSwap(this.name, at, value, key);
    return swapped ? { slot: version - 1 } : { refusedAtLength: version };
  }
}
