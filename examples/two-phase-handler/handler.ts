// An exactly-once handler made of two primitives, CompareAndSwap and PushAt, after Grigory Demchenko's 2018 article
// on concurrent exactly-once processing. Run any number of copies. All that a copy knows is in one register, so
// whichever is quickest takes the next move, and one that dies or freezes holds nobody up.
//
//   HANDLING ──▶ PREPARING ──▶ WRITING ──▶ HANDLING
//                    ▲            │
//                    └────────────┘  the offset was taken, or there is another output
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from './api.js';

const INPUT_WAIT_MS = 1_000;
const RETRY_MS = 100;

export interface Output {
  readonly queue: string;
  /** One or more. They are stored together. */
  readonly values: readonly unknown[];
}

/** Its queues have one partition and hold JSON. An output queue must not be cleaned while a write to it is in doubt. */
export interface Job<Input, State> {
  /** The key of its register. */
  readonly name: string;
  readonly input: string;
  /** The most input records that one step takes. */
  readonly batch: number;
  readonly firstState: State;
  /** May read clocks and random numbers: every copy runs it, and one result is kept. */
  handle(state: State, values: Input[]): { state: State; outbox: Output[] };
}

/** The register's value. `outbox` is what the last step has still to write. */
export type Progress<State> = { state: State; inputOffset: number; outbox: Output[] } & (
  | { phase: 'HANDLING' | 'PREPARING' }
  | { phase: 'WRITING'; outputOffset: number; idempotencyKey: string }
);

/** Races until the signal aborts. A failure goes to `onError`, and then it starts again from the register. */
export async function race<Input, State>(
  api: Api,
  job: Job<Input, State>,
  signal: AbortSignal,
  onError: (error: unknown) => void = console.error,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await moveUntilBeaten(api, job, signal);
    } catch (error) {
      // Whether the failed call took effect doesn't matter: the register says what to do next.
      onError(error);
      await sleep(RETRY_MS);
    }
  }
}

async function moveUntilBeaten<Input, State>(api: Api, job: Job<Input, State>, signal: AbortSignal): Promise<void> {
  const stored = await api.getState({ key: job.name, withEntries: false });
  let progress: Progress<State> = stored.value ? decode(stored.value) : pending(job.firstState, 0, []);
  for (let expectedVersion = stored.version; !signal.aborted; expectedVersion++) {
    const next = await move(api, job, progress);
    if (!next) return;
    const swap = { key: job.name, expectedVersion, value: encode(next), entries: [], idempotencyKey: '' };
    if (!(await api.compareAndSwap(swap)).swapped) return;
    progress = next;
  }
}

/** What the register should hold next, or nothing if there is no input. Safe to run late, and by many at once. */
async function move<Input, State>(
  api: Api,
  job: Job<Input, State>,
  progress: Progress<State>,
): Promise<Progress<State> | undefined> {
  const { state, inputOffset, outbox } = progress;
  switch (progress.phase) {
    // Compute. Nothing is written until the swap has picked one copy's result.
    case 'HANDLING': {
      const read = { queue: job.input, partition: 0, from: inputOffset, limit: job.batch, cursor: '' };
      const { records, next } = await api.getRecords({ ...read, waitMs: INPUT_WAIT_MS });
      if (records.length === 0) return undefined;
      const values = records.map(({ value }): Input => (value ? decode(value) : (null as Input)));
      const result = job.handle(state, values);
      return pending(result.state, next, result.outbox);
    }

    // Agree on one offset for the first output, and on a name for that write.
    case 'PREPARING': {
      const { end } = await api.getRecords({ queue: outbox[0]!.queue, partition: 0, limit: 1, waitMs: 0, cursor: '' });
      return { ...progress, phase: 'WRITING', outputOffset: end, idempotencyKey: randomUUID() };
    }

    // An offset is filled once, so every copy gets the same answer. The key tells our write from another writer's:
    // comparing values would take an equal record of theirs for ours, and lose ours.
    case 'WRITING': {
      const { outputOffset: offset, idempotencyKey } = progress;
      const { queue, values } = outbox[0]!;
      const records = values.map((value) => ({ value: encode(value), headers: {} }));
      const { stored } = await api.pushAt({ queue, partition: 0, offset, records, idempotencyKey });
      return pending(state, inputOffset, stored ? outbox.slice(1) : outbox);
    }
  }
}

function pending<State>(state: State, inputOffset: number, outbox: Output[]): Progress<State> {
  return { phase: outbox.length > 0 ? 'PREPARING' : 'HANDLING', state, inputOffset, outbox };
}

const encode = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));
const decode = <T>(bytes: Buffer): T => JSON.parse(bytes.toString()) as T;
