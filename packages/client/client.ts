import { DeadheatError } from '../protocol/errors.js';
import {
  type ActivationRequest,
  type CallRequest,
  type CallResponse,
  type DeployResponse,
  GridServiceService as Grid,
  type HistoryResponse,
} from '../protocol/generated/deadheat/v1/grid.js';
import type { CleanQueueResponse, QueueDescription } from '../protocol/generated/deadheat/v1/queue.js';
import type { CompareAndSwapResponse } from '../protocol/generated/deadheat/v1/state.js';
import { writeJson } from '../protocol/json-write.js';
import { codecs } from '../sdk/codec.js';
import type { Handler } from '../sdk/handler.js';
import {
  type AnyQueue,
  type CleaningOptions,
  defineQueue,
  type NewRecord,
  type Queue,
  type QueueOptions,
  type QueueRecord,
} from '../sdk/queue.js';
import type { Service } from '../sdk/service.js';
import type { Cluster } from './cluster.js';
import { type Connection, type ConnectOptions, openConnection } from './connection.js';
import { type ConsumeOptions, consume, until } from './consume.js';
import { describeQueue } from './describe-queue.js';
import { encodeEach, encodeRecord } from './encode-record.js';
import type { Gateway } from './gateway.js';
import { deleteGroup, type GroupDescription, listGroups, seekGroup } from './group-admin.js';
import { consumeInGroup } from './group-consume.js';
import { readHandlerState, type StateEntry } from './handler-state.js';
import type { Logs } from './logs.js';
import { getRegister, swapRegister, watchRegister } from './named-registers.js';
import { Producer } from './producer.js';
import { type Pushed, pushAt } from './push-at.js';
import { createQueue, declare, deleteQueue } from './queue-admin.js';
import { alterQueue, cleanQueue } from './queue-cleaning.js';
import { formatOf, type QueueFormat, validated } from './queue-format.js';
import { ServiceCaller } from './service-caller.js';
import { type CallOptions, methodCaller, type ServiceProxy, serviceProxy } from './service-proxy.js';
import { relayCall } from './service-relay.js';
import type { Position } from './spread.js';
import type { From } from './start-offset.js';
import type { Status } from './status.js';
import { Table } from './table.js';

/** A definition brings its type, codec and schema. A name is enough for JSON, text or bytes. */
export type QueueRef<T = unknown> = Queue<T> | string;
type Records<T> = NewRecord<NoInfer<T>> | readonly NewRecord<NoInfer<T>>[];
type HandlerRef<State> = Pick<Handler<AnyQueue, AnyQueue, State>, 'name' | 'state'> | string;

export interface WriteOptions {
  /** Makes it safe to send the same request again, from any process, for 24 hours. */
  idempotencyKey?: string;
}

export interface Versioned<T> {
  /** 0 for a register that was never written. */
  readonly version: number;
  readonly value: T | undefined;
}

type Named = { readonly name: string } | string;

const nameOf = (named: Named): string => (typeof named === 'string' ? named : named.name);
const keyIn = ({ idempotencyKey }: WriteOptions): string | undefined => {
  if (idempotencyKey !== '') return idempotencyKey;
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    'The idempotency key is empty, so it would make no retry safe. Use a UUID.',
  );
};
const activationOf = (subject: Named | { all: true }): ActivationRequest =>
  typeof subject === 'object' && 'all' in subject
    ? { name: '', all: subject.all }
    : { name: nameOf(subject), all: false };

// The definitions know nothing of the client, so it adds itself.
declare module '../sdk/service.js' {
  interface ServiceContext {
    /** A client of this cluster, which is closed with the instance's thread. */
    readonly client: Client;
  }
}

/** Connects to a cluster. The client keeps the process alive until it is closed. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  return new Client(await openConnection(options));
}

/** Every call retries by itself, safely, until the `timeout`. Failures are DeadheatErrors. */
export class Client {
  readonly #cluster: Cluster;
  readonly #gateway: Gateway;
  readonly #producer: Producer;
  #services: ServiceCaller | undefined;
  /** By queue: the last append that is waiting to learn of it. Later ones must not overtake that. */
  readonly #lookups = new Map<string, Promise<unknown>>();

  constructor({ cluster, gateway }: Connection) {
    this.#cluster = cluster;
    this.#gateway = gateway;
    this.#producer = new Producer(cluster);
  }

  /**
   * Resolves when the records are durable, with their positions. Calls need not be awaited to keep their order within a
   * partition, and they share batches. One invalid record refuses the whole call. OUTCOME_UNKNOWN means that the records
   * may be stored: only with an idempotency key is it safe to call again. Calls with a key keep no order among themselves.
   */
  async append<T>(queue: QueueRef<T>, records: Records<T>, options: WriteOptions = {}): Promise<Position[]> {
    const idempotencyKey = keyIn(options);
    const name = nameOf(queue);
    const send = (format: QueueFormat, own: Records<T>): Promise<Position[]> =>
      this.#producer.append(format, this.#encode(format, own), idempotencyKey);
    const known = this.#cluster.catalog.get('queue', name);
    if (known && !this.#lookups.has(name))
      return send(formatOf(known, typeof queue === 'string' ? undefined : queue), records);

    const captured = capture(queue, records);
    const lookup = Promise.allSettled([this.#lookups.get(name)]).then(() => this.#formatOf(queue));
    this.#lookups.set(name, lookup);
    try {
      return send(await lookup, captured);
    } finally {
      if (this.#lookups.get(name) === lookup) this.#lookups.delete(name);
    }
  }

  /** Stores the records only if the offset is the partition's end. Of any number of racing callers, one succeeds. */
  async pushAt<T>(queue: QueueRef<T>, at: Position, records: Records<T>, options: WriteOptions = {}): Promise<Pushed> {
    const [position, captured] = [{ ...at }, capture(queue, records)];
    const format = await this.#formatOf(queue);
    return pushAt(this.#cluster.logs, format, position, this.#encode(format, captured), keyIn(options));
  }

  /** Committed records, in order within each partition. */
  async *consume<T>(queue: QueueRef<T>, options: ConsumeOptions = {}): AsyncGenerator<QueueRecord<T>> {
    for await (const records of this.#read(queue, options, true)) yield* records;
  }

  /** The same records as `consume` gives, in arrays, which is several times quicker. */
  consumeBatches<T>(queue: QueueRef<T>, options: ConsumeOptions = {}): AsyncGenerator<QueueRecord<T>[]> {
    return this.#read(queue, options, false);
  }

  /** The last value of every key, built in one pass. With `follow` it stays up to date until it is closed. */
  async table<T>(queue: QueueRef<T>, { follow = false }: { follow?: boolean } = {}): Promise<Table<NonNullable<T>>> {
    return Table.loaded(new Table(this.#cluster.logs, await this.#formatOf(queue), follow));
  }

  listGroups(queue?: AnyQueue | string): Promise<GroupDescription[]> {
    return listGroups(this.#cluster, queue && nameOf(queue));
  }

  /** Sets a group's position in every partition, or in one. Commits from before the seek are ignored. */
  seekGroup(
    queue: AnyQueue | string,
    group: string,
    to: From,
    { partition }: { partition?: number } = {},
  ): Promise<void> {
    return seekGroup(this.#cluster, nameOf(queue), group, to, partition);
  }

  deleteGroup(queue: AnyQueue | string, group: string): Promise<void> {
    return deleteGroup(this.#cluster, nameOf(queue), group);
  }

  /** Fails with QUEUE_EXISTS if the name is taken. */
  async createQueue<T>(queue: QueueRef<T>, options?: QueueOptions<T>): Promise<void> {
    await createQueue(
      this.#cluster,
      declare(defineQueue(nameOf(queue), { ...(queue as Queue<T>).options, ...options })),
    );
  }

  /** A change that would remove records fails with CONFIRMATION_NEEDED, saying what would go, unless it is confirmed. */
  alterQueue(
    queue: AnyQueue | string,
    options: CleaningOptions,
    { confirm = false }: { confirm?: boolean } = {},
  ): Promise<void> {
    return alterQueue(this.#cluster, nameOf(queue), options, confirm);
  }

  /** Runs a pass of the cleaner now. It also runs by itself. */
  cleanQueue(queue: AnyQueue | string): Promise<CleanQueueResponse> {
    return cleanQueue(this.#cluster, nameOf(queue));
  }

  /** `scan` also reads every record, for the segments, keys and tombstones. */
  describeQueue(queue: AnyQueue | string, { scan = false }: { scan?: boolean } = {}): Promise<QueueDescription> {
    return describeQueue(this.#cluster, nameOf(queue), scan);
  }

  async listQueues(): Promise<string[]> {
    await this.#cluster.catalog.catchUp();
    return this.#cluster.catalog.names('queue');
  }

  /** A queue that has records needs `confirm`. One that a deployment uses can't be deleted. */
  deleteQueue(queue: AnyQueue | string, { confirm = false }: { confirm?: boolean } = {}): Promise<void> {
    return deleteQueue(this.#cluster, nameOf(queue), confirm);
  }

  /** One key's committed state. */
  async state<State>(handler: HandlerRef<State>, key: string): Promise<State | undefined> {
    return (await readHandlerState(this.#cluster, nameOf(handler), key))[0]?.state as State | undefined;
  }

  /** Every key's committed state. */
  states<State>(handler: HandlerRef<State>): Promise<StateEntry<State>[]> {
    return readHandlerState(this.#cluster, nameOf(handler)) as Promise<StateEntry<State>[]>;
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
      watchRegister(logs, { key, fromVersion: 0 }),
    )) {
      yield { version, value: codecs.json.decode(value) as T };
    }
  }

  /** Bundles a module and deploys all that it exports. If any node can't load it, nothing changes. */
  async deploy(modulePath: string, { keep }: { keep?: string[] } = {}): Promise<DeployResponse> {
    return this.#seen(await this.#gateway.deploy(modulePath, { keep }));
  }

  /**
   * Its state and positions stay for the next deployment of that name, unless they are purged.
   * Gives the services that were bound to it by affinity, which are undeployed too.
   */
  async undeploy(deployment: Named, { purge = false }: { purge?: boolean } = {}): Promise<string[]> {
    return (await this.#seen(await this.#gateway.grid(Grid.undeploy, { name: nameOf(deployment), purge }))).dependents;
  }

  /** Stops it, and keeps its definition, state and holds. Gives the names of what stopped. */
  async pause(subject: Named | { all: true }): Promise<string[]> {
    return (await this.#seen(await this.#gateway.grid(Grid.pause, activationOf(subject)))).changed;
  }

  async resume(subject: Named | { all: true }): Promise<string[]> {
    return (await this.#seen(await this.#gateway.grid(Grid.resume, activationOf(subject)))).changed;
  }

  /** The last ten versions, ending with the current one. */
  async history(deployment: Named): Promise<HistoryResponse['versions']> {
    return (await this.#gateway.grid(Grid.history, { name: nameOf(deployment) })).versions;
  }

  /** Deploys an earlier version's code on the present state. By default that is the one before the current. */
  async rollback(deployment: Named, version = 0): Promise<DeployResponse> {
    return this.#seen(await this.#gateway.grid(Grid.rollback, { name: nameOf(deployment), version }));
  }

  /** It keeps its state and positions, and goes on running. */
  async rename(deployment: Named, newName: string): Promise<void> {
    await this.#seen(await this.#gateway.grid(Grid.rename, { name: nameOf(deployment), newName }));
  }

  /**
   * A typed proxy for a service's methods. A call waits for an instance, and is sent to one at most once: if that dies
   * before it answers, the call fails with OUTCOME_UNKNOWN, unless it is `idempotent`.
   */
  service<Methods>(service: Service<Methods> | string, options: CallOptions = {}): ServiceProxy<Methods> {
    return serviceProxy(this.#methodCaller(nameOf(service), options));
  }

  /** One call, by name. */
  call(
    service: Named,
    method: string,
    parameters: readonly unknown[] = [],
    options: CallOptions = {},
  ): Promise<unknown> {
    return this.#methodCaller(nameOf(service), options)(method, parameters);
  }

  status(): Promise<Status> {
    return this.#gateway.status();
  }

  /** Waits for the appends that are under way, and ends everything else. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#lookups.values());
    await this.#producer.drain();
    this.#cluster.close();
  }

  /** So that this client's next call goes by the change. */
  async #seen<T>(response: T): Promise<T> {
    await this.#cluster.catalog.catchUp();
    return response;
  }

  #methodCaller(service: string, { sticky, ...options }: CallOptions): ReturnType<typeof methodCaller> {
    this.#services ??= new ServiceCaller(this.#cluster, this.#gateway.caller);
    const send = (request: CallRequest): Promise<CallResponse> =>
      this.#cluster.proxied ? relayCall(this.#cluster, this.#gateway, request) : this.#services!.call(request);
    return methodCaller(send, service, {
      ...options,
      sticky: sticky === true ? this.#cluster.world.randomId() : sticky || undefined,
    });
  }

  async *#read<T>(queue: QueueRef<T>, options: ConsumeOptions, singly: boolean): AsyncGenerator<QueueRecord<T>[]> {
    const { logs } = this.#cluster;
    const { group, signal } = options;
    const format = await this.#formatOf(queue);
    const reading = (own: Logs): AsyncIterable<QueueRecord[]> =>
      group === undefined
        ? consume(own, format, options)
        : consumeInGroup(logs, format, { ...options, group, singly, wanted: own.lifetime });
    yield* until(logs, signal, reading) as AsyncIterable<QueueRecord<T>[]>;
  }

  async #formatOf<T>(queue: QueueRef<T>): Promise<QueueFormat> {
    return formatOf(await this.#cluster.queue(nameOf(queue)), typeof queue === 'string' ? undefined : queue);
  }

  #encode<T>(format: QueueFormat, records: Records<T>): ReturnType<typeof encodeEach> {
    const now = this.#cluster.world.now();
    const list = (Array.isArray(records) ? records : [records]) as NewRecord[];
    return encodeEach(format, list, (record) => encodeRecord(format, record, now));
  }
}

/** The caller may change its objects while the queue is looked up, so they are taken through the codec now. */
function capture<T>(queue: QueueRef<T>, records: Records<T>): Records<T> {
  const { codec, schema }: QueueOptions<T> = typeof queue === 'string' ? {} : queue.options;
  const copy = (value: T): T => {
    if (schema) validated(schema, value);
    if (codec) return codec.decode(Buffer.from(codec.encode(value)));
    return (value instanceof Uint8Array ? Buffer.from(value) : JSON.parse(writeJson(value))) as T;
  };
  return ([records].flat() as NewRecord<T>[]).map((record) => {
    try {
      const { key, value, timestamp, headers } = record;
      if (value === undefined) return record;
      return { key, timestamp, headers: structuredClone(headers), value: value === null ? null : copy(value) };
    } catch {
      // It is refused when it is encoded, in the same words as if the queue had been known.
      return record;
    }
  });
}
