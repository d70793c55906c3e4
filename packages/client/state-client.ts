import { ReplicaServiceService } from '../protocol/generated/deadheat/v1/grid.js';
import type { CompareAndSwapResponse } from '../protocol/generated/deadheat/v1/state.js';
import { mayWrite } from '../protocol/grant.js';
import { writeJson } from '../protocol/json-write.js';
import { codecs } from '../sdk/codec.js';
import type { Handler } from '../sdk/handler.js';
import type { AnyQueue } from '../sdk/queue.js';
import { keyIn, nameOf, type WriteOptions } from './client-arguments.js';
import type { Cluster } from './cluster.js';
import type { Connection } from './connection.js';
import { until } from './consume.js';
import type { StateEntry } from './handler-state.js';
import type { KeyPage, PageOptions } from './key-pager.js';
import { getRegister, swapRegister, watchRegister } from './named-registers.js';
import { QueueClient } from './queue-client.js';
import { StateReader } from './state-reader.js';

const REPLICAS_TIMEOUT_MS = 2_000;

type HandlerRef<State> = Pick<Handler<AnyQueue, AnyQueue, State>, 'name' | 'state'> | string;

export interface Versioned<T> {
  /** 0 for a register that was never written. */
  readonly version: number;
  readonly value: T | undefined;
}

/** Adds handlers' state and applications' own registers. */
export class StateClient extends QueueClient {
  readonly #cluster: Cluster;
  readonly #states: StateReader;

  constructor(connection: Connection) {
    super(connection);
    this.#cluster = connection.cluster;
    this.#states = new StateReader(connection.cluster, (request) =>
      connection.gateway.grid(ReplicaServiceService.getState, request, REPLICAS_TIMEOUT_MS),
    );
  }

  /** One key's committed state, without its maps and timers. It reflects every step that committed before the call. */
  async state<State>(handler: HandlerRef<State>, key: string): Promise<State | undefined> {
    return (await this.#states.stateOf(nameOf(handler), key)) as State | undefined;
  }

  /** The committed state of every key, or of those with a prefix, in their order. */
  states<State>(handler: HandlerRef<State>, { prefix }: { prefix?: string } = {}): Promise<StateEntry<State>[]> {
    return this.#states.all(nameOf(handler), prefix) as Promise<StateEntry<State>[]>;
  }

  /** The same in bounded memory. A page shows each key as it was at some moment since the first page was asked for. */
  statePage<State>(handler: HandlerRef<State>, options: PageOptions = {}): Promise<KeyPage<StateEntry<State>>> {
    return this.#states.page(nameOf(handler), options) as Promise<KeyPage<StateEntry<State>>>;
  }

  /** An application's own register, which holds a JSON value. It reflects every swap that finished before the call. */
  async getRegister<T>(key: string): Promise<Versioned<T>> {
    const { version, value } = await getRegister(this.#cluster.logs, { key, withEntries: false });
    return { version, value: value && (codecs.json.decode(value) as T) };
  }

  /** Replaces the value only if the register is at that version. A lost reply never turns a win into a loss. */
  async compareAndSwap(
    key: string,
    expectedVersion: number,
    value: unknown,
    options: WriteOptions = {},
  ): Promise<CompareAndSwapResponse> {
    const idempotencyKey = keyIn(options) ?? '';
    return swapRegister(this.#cluster.logs, {
      key,
      expectedVersion,
      value: Buffer.from(writeJson(value)),
      entries: [],
      idempotencyKey,
    });
  }

  /** The value, and then each new one. A slow watcher skips to the latest. */
  async *watchRegister<T>(key: string, { signal }: { signal?: AbortSignal } = {}): AsyncGenerator<Versioned<T>> {
    for await (const { version, value } of until(this.#cluster.logs, signal, (logs) =>
      watchRegister(logs, { key, fromVersion: 0 }, mayWrite(this.#cluster.catalog.grant)),
    )) {
      yield { version, value: codecs.json.decode(value) as T };
    }
  }
}
