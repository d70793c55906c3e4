import { type DeploymentEntry, holdNameOf, partitionLogs, stateLogs } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { entryKeyOf } from '../client/handler-state.js';
import type { Logs } from '../client/logs.js';
import { formatOf } from '../client/queue-format.js';
import { HandlerTarget } from '../engine/handler-target.js';
import { type AttemptEvent, Shard } from '../engine/shard.js';
import type { SinkDatabase } from '../engine/sink-database.js';
import { SinkTarget, setUpSink } from '../engine/sink-target.js';
import type { Target } from '../engine/target.js';
import { toMs } from '../protocol/duration.js';
import type { ReplicaReport } from '../protocol/generated/deadheat/v1/grid.js';
import { Lifetime, sleep } from '../protocol/lifetime.js';
import { DEFAULT_TIMEOUT } from '../sdk/racing.js';
import { inputsOf, type Racer } from './manifest.js';

const DRAIN_MS_MAX = 2_000;
const PRELOAD_MS_MAX = 20_000;

export interface HostPlan {
  readonly cluster: Cluster;
  readonly definition: Racer;
  readonly deployment: DeploymentEntry;
  database(name: string): SinkDatabase;
  onAttempt?(shard: number, event: AttemptEvent): void;
}

interface Replica {
  readonly logs: Logs;
  readonly target: Target;
  shard?: Shard;
}

/** One node's replicas of one generation of a deployment. */
export class Host {
  private readonly replicas = new Map<number, Replica>();

  constructor(private readonly plan: HostPlan) {}

  /** Does all that can fail or take long while the old code still runs, so that the change-over is one empty step. */
  async prepare(shards: readonly number[]): Promise<void> {
    const { cluster, definition, deployment, database } = this.plan;
    for (const shard of shards) this.dialInputs(shard);
    if (definition.kind === 'sink') {
      for (const name of new Set(shards.map((shard) => deployment.shards[shard]!)))
        await setUpSink(database(name), definition, deployment);
    } else if (cluster.catalog.get('deployment', deployment.name)?.phase === 'running') {
      // A shard that can't load says so once it runs, and must not keep the others from starting.
      const loading = Promise.allSettled(shards.map((shard) => this.replicaOf(shard).target.committed()));
      const waiting = new Lifetime(cluster.lifetime);
      await Promise.race([loading, sleep(cluster.world, PRELOAD_MS_MAX, waiting)]);
      waiting.end();
    }
  }

  /** Runs these shards and no others. The catalog must have reached the version that made the deployment current. */
  run(shards: readonly number[], starts: DeploymentEntry['starts']): void {
    for (const [shard, replica] of this.replicas) if (!shards.includes(shard)) void this.stopReplica(shard, replica);
    for (const shard of shards) {
      const replica = this.replicaOf(shard);
      replica.shard ??= this.startShard(shard, replica, starts);
    }
  }

  reports(): ReplicaReport[] {
    return [...this.replicas].flatMap(([index, { shard }]) => {
      if (!shard) return [];
      const cursors = Object.entries(shard.committed?.cursors ?? {});
      const offsets = Object.fromEntries(cursors.map(([id, { offset }]) => [id, offset]));
      return {
        deployment: this.plan.deployment.name,
        shard: index,
        won: shard.won,
        lost: shard.lost,
        offsets,
        blocked: shard.blocked,
      };
    });
  }

  /** A key's committed state as JSON, or null if it has none. Undefined if the shard is not running here. */
  stateOf(shard: number, key: string): string | null | undefined {
    const target = this.replicas.get(shard)?.target;
    return target instanceof HandlerTarget && target.version >= 0
      ? (target.entries.get(entryKeyOf(key)) ?? null)
      : undefined;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.replicas].map(([shard, replica]) => this.stopReplica(shard, replica)));
  }

  /** So that the first step doesn't wait for a connection. A failure will be met again by that step. */
  private dialInputs(shard: number): void {
    const { cluster, deployment } = this.plan;
    const queues = deployment.inputs.flatMap((name) => cluster.catalog.get('queue', name) ?? []);
    for (const queue of queues) cluster.logs.call(partitionLogs(queue)[shard]!, 'describe', {}).catch(() => {});
  }

  private replicaOf(shard: number): Replica {
    const { cluster, definition, deployment, database } = this.plan;
    if (!this.replicas.has(shard)) {
      const logs = cluster.logs.within(new Lifetime(cluster.lifetime), Infinity);
      const target =
        definition.kind === 'handler'
          ? new HandlerTarget(cluster, logs, stateLogs(deployment)[shard]!, definition, deployment.generation)
          : new SinkTarget(database(deployment.shards[shard]!), definition, deployment, shard);
      this.replicas.set(shard, { logs, target });
    }
    return this.replicas.get(shard)!;
  }

  private startShard(partition: number, { logs, target }: Replica, starts: DeploymentEntry['starts']): Shard {
    const { cluster, definition, deployment, onAttempt } = this.plan;
    return new Shard({
      logs,
      target,
      partition,
      starts,
      inputs: inputsOf(definition).map((queue) => formatOf(cluster.knownQueue(queue.name), queue)),
      generation: deployment.generation,
      holdName: holdNameOf(deployment),
      hedgeMs: definition.kind === 'handler' ? toMs(definition.hedge ?? 0, 'hedge') : 0,
      timeoutMs: toMs(definition.timeout ?? DEFAULT_TIMEOUT, 'timeout'),
      onAttempt: onAttempt && ((event) => onAttempt(partition, event)),
    });
  }

  /** Draining is a courtesy: whatever it leaves undone, the next replica finishes. */
  private async stopReplica(index: number, { logs, shard }: Replica): Promise<void> {
    this.replicas.delete(index);
    await Promise.race([shard?.drain().catch(() => {}), sleep(logs.world, DRAIN_MS_MAX, logs.lifetime)]);
    logs.lifetime.end();
  }
}
