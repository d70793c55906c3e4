import type { Failure } from '../protocol/errors.js';
import type { LogRef, Policy } from '../protocol/generated/deadheat/v1/log.js';
import { DEFAULT_BACKEND, type LogKind } from '../protocol/operations.js';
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
  readonly kind: 'handler' | 'sink';
  /** New after a purge. State, positions and holds belong to it. */
  readonly id: string;
  /** The catalog's version when this code was put forward, or when it was stopped. A step never lowers it. */
  readonly generation: number;
  readonly bundle: string;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** Where each shard commits: a handler's backend, or a sink's database. */
  readonly shards: readonly string[];
  readonly replicas: number;
  readonly startFrom: 'earliest' | 'latest';
  /** Where it begins in each input, by log id, until a step says otherwise. */
  readonly starts: Readonly<Record<string, number>>;
  readonly phase: 'running' | 'stopping' | 'purging' | 'stopped';
}

/** A module on its way in. Its queues and deployments enter the catalog together, or not at all. */
export interface RolloutEntry {
  readonly generation: number;
  readonly newQueues: readonly QueueEntry[];
  readonly deployments: readonly DeploymentEntry[];
  /** By node and deployment: whether it has loaded the code, or why not. */
  readonly reports: Readonly<Record<string, { readonly failure?: Failure }>>;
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

export interface CatalogEntries {
  queue: QueueEntry;
  deployment: DeploymentEntry;
  rollout: RolloutEntry;
  node: NodeEntry;
  backend: BackendEntry;
  chore: ChoreEntry;
}

export function partitionLogs({ id, backends }: QueueEntry): LogRef[] {
  return backends.map((backend, partition) => ({ kind: 'queue', backend, id: `${id}.${partition}` }));
}

export function stateLogs({ id, kind, shards }: DeploymentEntry): LogRef[] {
  return kind === 'handler' ? shards.map((backend, shard) => ({ kind: 'state', backend, id: `${id}.${shard}` })) : [];
}

export function holdNameOf({ kind, name, id }: DeploymentEntry): string {
  return `${kind} ${name}#${id}`;
}

/** The register in which a queue's consumer groups keep their members. */
export function groupsLog({ id }: QueueEntry): LogRef {
  return { kind: 'state', backend: DEFAULT_BACKEND, id: `groups/${id}` };
}
