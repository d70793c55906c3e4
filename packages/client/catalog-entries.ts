import type { Failure } from '../protocol/errors.js';
import type { DeployResponse } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogRef, Policy } from '../protocol/generated/deadheat/v1/log.js';
import { DEFAULT_BACKEND, type LogKind } from '../protocol/operations.js';
import type { Placement } from '../sdk/service.js';
import type { Directive } from './directives.js';
import type { QueueSettings } from './queue-settings.js';

// The catalog's entries are stored as JSON. A field here is never removed or given another meaning.

export const SERVICES = ['queue-service', 'state-service', 'handler-runner', 'db-sink', 'gateway'] as const;
export type Service = (typeof SERVICES)[number];

export interface QueueEntry {
  readonly name: string;
  /** New each time a queue of this name is made. */
  readonly id: string;
  /** One for each partition. */
  readonly backends: readonly string[];
  readonly codec: string;
  readonly anyTimestamps: boolean;
  readonly settings: QueueSettings;
  /** Counts the changes of its settings. */
  readonly revision: number;
}

export interface DeploymentEntry {
  readonly name: string;
  readonly kind: 'handler' | 'sink' | 'effect' | 'service';
  /** New after a purge. State, positions and holds belong to it. */
  readonly id: string;
  /** The catalog's version when this code was put forward, paused or stopped. A step never lowers it. */
  readonly generation: number;
  /** The hash of its code, then a dot and what tells this copy from others. */
  readonly bundle: string;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** The queues that a handler looks keys up in. */
  readonly tables?: readonly string[];
  /** The queue for the records that it gives up on. */
  readonly deadLetter?: string;
  /** Absent for 0. It never goes down. */
  readonly stateVersion?: number;
  /** What its state means beyond its type, such as a window's size. It changes only with `stateVersion`. */
  readonly stateShape?: string;
  /** Whether the handlers before it must pass their watermarks on even where they emit nothing. */
  readonly eventTime?: boolean;
  /** Skips, resets and redrives, oldest first, until every shard is known to have carried them out. */
  readonly directives?: readonly Directive[];
  /** By log id: how far redrives have taken its dead-letter queue. */
  readonly redriven?: Readonly<Record<string, number>>;
  /** Whether an effect's idempotency keys name the record's timestamp too, since a restored queue gives offsets out again. */
  readonly timestampInKeys?: boolean;
  /** Where each shard commits: a handler's or effect's backend, or a sink's database. */
  readonly shards: readonly string[];
  readonly replicas: number;
  readonly startFrom: 'earliest' | 'latest';
  /** Where it begins in each input, by log id, until a step says otherwise. */
  readonly starts: Readonly<Record<string, number>>;
  readonly phase: 'running' | 'stopping' | 'purging' | 'stopped';
  readonly paused?: boolean;
  /** Of a service. */
  readonly placement?: StoredPlacement;
  /** Oldest first, and ending with this one. */
  readonly history?: readonly Version[];
  /** What its hold and its rows of positions are named after, where that is not its name. */
  readonly storedName?: string;
}

export interface Version {
  readonly version: number;
  readonly bundle: string;
  /** The name that the deployment has in that bundle. */
  readonly exportName: string;
  readonly module: string;
  readonly deployedAt: number;
}

export interface StoredPlacement extends Omit<Placement, 'affinity'> {
  /** The handler is given by its id, which a rename leaves alone. */
  readonly affinity?: { readonly handler: string; readonly key: string };
}

/** One running copy of a service. Calls go only to those that are listed here and ready. */
export interface InstanceEntry {
  readonly deployment: string;
  readonly generation: number;
  readonly node: string;
  readonly index: number;
  /** The catalog's version when it claimed its place, so it is above that of every instance before it. */
  readonly epoch: number;
  readonly ready: boolean;
}

/** A module on its way in. Its queues and deployments enter the catalog together, or not at all. */
export interface RolloutEntry {
  readonly generation: number;
  readonly newQueues: readonly QueueEntry[];
  readonly deployments: readonly DeploymentEntry[];
  /** By node and deployment: whether it has loaded the code, or why not. */
  readonly reports: Readonly<Record<string, { readonly failure?: Failure }>>;
  /** What its caller is told if it succeeds. */
  readonly response?: DeployResponse;
  /** Of a module that was named at a process's start, and the stored bundle's name to record for it. */
  readonly origin?: { readonly name: string; readonly hash: string };
  /** Every node has loaded it, so it can no longer fail. */
  readonly accepted?: boolean;
  readonly result?: { readonly failure?: Failure };
}

export interface NodeEntry {
  readonly id: string;
  readonly service: Service;
  readonly address: string;
  readonly pid: number;
  readonly host: string;
  readonly labels: Readonly<Record<string, string>>;
  /** Deadheat's version. Absent up to 0.2.0. */
  readonly release?: string;
  /** Of a queue-service or state-service. */
  readonly backend?: string;
  /** Of a gateway. */
  readonly url?: string;
  /** Of a db-sink. */
  readonly databases?: readonly string[];
}

export interface BackendEntry {
  readonly name: string;
  readonly kind: LogKind;
  /** Also written in the store, which is how another store under this name is recognised. */
  readonly storeId: string;
}

/** The second half of a change to the catalog: work in other stores, which anyone may finish and repeat. */
export type ChoreEntry =
  | { readonly task: 'delete'; readonly logs: readonly LogRef[] }
  | { readonly task: 'release'; readonly logs: readonly LogRef[]; readonly hold: string }
  | { readonly task: 'configure'; readonly logs: readonly LogRef[]; readonly policy: Policy };

/** A skip, reset, redrive or recovery that was given lately, so that a retry doesn't give it again. */
export interface OrderEntry {
  /** Its id. */
  readonly deployment: string;
  /** That of its directives. */
  readonly number: number;
  readonly givenAt: number;
  readonly answer: object;
}

export interface CatalogEntries {
  queue: QueueEntry;
  deployment: DeploymentEntry;
  rollout: RolloutEntry;
  node: NodeEntry;
  backend: BackendEntry;
  chore: ChoreEntry;
  instance: InstanceEntry;
  order: OrderEntry;
  /** Code that is being stored, until its rollout begins or it is given up. */
  upload: Record<string, never>;
  /** Stored code, until no version refers to it. */
  bundle: Record<string, never>;
  /** By origin: the stored bundle that a process's start last deployed. */
  static: string;
  /** Has the one name `paused`, while the whole cluster is. */
  switch: true;
}

/** Every append and step asks, and an entry never changes. */
const knownPartitionLogs = new WeakMap<QueueEntry, readonly LogRef[]>();

export function partitionLogs(queue: QueueEntry): readonly LogRef[] {
  let logs = knownPartitionLogs.get(queue);
  if (!logs) {
    logs = queue.backends.map((backend, partition) => ({ kind: 'queue', backend, id: `${queue.id}.${partition}` }));
    knownPartitionLogs.set(queue, logs);
  }
  return logs;
}

/** A sink commits in its own database, and has none. */
export function stateLogs({ id, kind, shards }: DeploymentEntry): LogRef[] {
  return kind === 'sink' ? [] : shards.map((backend, shard) => ({ kind: 'state', backend, id: `${id}.${shard}` }));
}

/** Every queue that it reads or writes. */
export function queuesOf(deployment: Pick<DeploymentEntry, 'inputs' | 'outputs' | 'tables' | 'deadLetter'>): string[] {
  const { inputs, outputs, tables = [], deadLetter = [] } = deployment;
  return [inputs, outputs, tables, deadLetter].flat();
}

export function holdNameOf({ kind, name, storedName = name, id }: DeploymentEntry): string {
  return `${kind} ${storedName}#${id}`;
}

export function instanceKey({ deployment, generation, node, index }: Omit<InstanceEntry, 'epoch' | 'ready'>): string {
  return `${deployment}/${generation}/${node}/${index}`;
}

/** The register in which a queue's consumer groups keep their members. */
export function groupsLog({ id }: QueueEntry): LogRef {
  return { kind: 'state', backend: DEFAULT_BACKEND, id: `groups/${id}` };
}

/** Its outputs and its dead-letter queue, each once. */
export function queuesWrittenBy({ outputs, deadLetter }: DeploymentEntry): string[] {
  return [...new Set([outputs, deadLetter ?? []].flat())];
}
