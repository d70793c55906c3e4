import type { Blocked, WorkerReport } from '../protocol/generated/deadheat/v1/grid.js';
import type { QueueDescription_Reader as Reader } from '../protocol/generated/deadheat/v1/queue.js';
import type { DeploymentEntry, InstanceEntry, NodeEntry } from './catalog-entries.js';
import type { ShardName } from './move-entries.js';

/** A count is null when a node or store that it needs did not answer. */
export interface Status {
  readonly nodes: readonly NodeStatus[];
  readonly queues: readonly QueueStatus[];
  readonly deployments: readonly DeploymentStatus[];
  readonly moves: readonly MoveStatus[];
  /** Deployments of the last day that failed and have not been tried since, with each node's error. */
  readonly failures: readonly { readonly names: readonly string[]; readonly message: string }[];
  readonly problems: readonly string[];
}

/** A partition or a shard's state on its way to another backend. */
export interface MoveStatus extends ShardName {
  readonly from: string;
  readonly to: string;
  readonly calledOff: boolean;
  readonly copiedRecords: number | null;
  readonly records: number | null;
}

export interface NodeStatus extends NodeEntry {
  readonly up: boolean;
  /** Background work that is failing, and will be tried again. */
  readonly problems: readonly string[];
}

export interface QueueStatus {
  readonly name: string;
  readonly partitions: number;
  readonly backends: readonly string[];
  readonly records: number | null;
  readonly bytes: number | null;
  /** The sum of its partitions' end offsets, which counts all that was ever appended. */
  readonly end: number | null;
  /** Readers that keep it from being cleaned, and are not moving. */
  readonly stuckHolds: readonly (Reader & { readonly partition: number })[];
}

export interface DeploymentStatus
  extends Pick<
    DeploymentEntry,
    'name' | 'kind' | 'generation' | 'phase' | 'inputs' | 'outputs' | 'deadLetter' | 'replicas'
  > {
  readonly tables: readonly string[];
  /** By itself, or with the whole cluster. */
  readonly paused: boolean;
  /** As `history` numbers it. */
  readonly version: number;
  readonly deployedAt?: number;
  /** Of a handler, sink or effect. */
  readonly shards: readonly ShardStatus[];
  /** Of a service. */
  readonly instances: readonly Pick<InstanceEntry, 'node' | 'epoch' | 'ready'>[];
  /** Each node's restarts of it, and calls to it, since the node took it on. */
  readonly workers: readonly (Omit<WorkerReport, 'deployment'> & { readonly node: string })[];
}

export interface ShardStatus {
  readonly shard: number;
  /** A handler's or effect's backend, or a sink's database. */
  readonly store: string;
  /** Input offsets that no committed step has reached. */
  readonly lag: number | null;
  /** The committed offset in each input. */
  readonly inputs: readonly { readonly queue: string; readonly offset: number | null }[];
  /** Only of a handler that uses event time. Null until every source has been heard from. */
  readonly watermark?: number | null;
  readonly replicas: readonly ReplicaStatus[];
}

export interface ReplicaStatus {
  readonly node: string;
  readonly up: boolean;
  /** Steps, since the replica started. */
  readonly won: number;
  readonly lost: number;
  readonly blocked?: Blocked;
}
