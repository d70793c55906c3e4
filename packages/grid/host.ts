import { type DeploymentEntry, partitionLogs, stateLogs } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import type { Logs } from '../client/logs.js';
import { formatOf } from '../client/queue-format.js';
import { entryKeyOf, jsonOf } from '../client/state-entries.js';
import { EffectTarget } from '../engine/effect-target.js';
import { HandlerPlan } from '../engine/handler-plan.js';
import { HandlerTarget } from '../engine/handler-target.js';
import { Hedge } from '../engine/hedge.js';
import type { ShardObserver } from '../engine/observer.js';
import { OutputCensus } from '../engine/output-census.js';
import { Shard } from '../engine/shard.js';
import type { SinkDatabase } from '../engine/sink-database.js';
import { SinkTarget, setUpSink } from '../engine/sink-target.js';
import { StateBudget } from '../engine/state/budget.js';
import type { Target } from '../engine/target.js';
import { toMs } from '../protocol/duration.js';
import type { ReplicaReport } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime, sleep } from '../protocol/lifetime.js';
import { DEFAULT_EFFECT_HEDGE } from '../sdk/effect.js';
import { type Handler, usesEventTime } from '../sdk/handler.js';
import { DEFAULT_TIMEOUT } from '../sdk/racing.js';
import { favouriteOf } from './assignment.js';
import { inputsOf, type Racer } from './manifest.js';

const DRAIN_MS_MAX = 2_000;
const PRELOAD_MS_MAX = 20_000;
const PACING = {
  /** An announcement of the watermark writes to every partition, so there are few of them. */
  announceEveryMs: 100,
  /** The clock may jump while a shard waits for a time of day. */
  idleMsMax: 60_000,
};

export interface HostPlan {
  readonly cluster: Cluster;
  readonly definition: Racer;
  readonly deployment: DeploymentEntry;
  /** The id of the node that it runs on, if it is one of a grid's. */
  readonly node?: string;
  database(name: string): SinkDatabase;
  /** What its thread may use. It sets the default limit of a handler's state. */
  readonly heapBytes?: number;
  /** For a world whose clock stands still. */
  readonly pacing?: typeof PACING;
  observe?(shard: number): ShardObserver;
}

interface Replica {
  readonly logs: Logs;
  readonly target: Target;
  readonly observer: ShardObserver | undefined;
  shard?: Shard;
}

/** One node's replicas of one generation of a deployment. */
export class Host {
  private readonly replicas = new Map<number, Replica>();

  private readonly logs: Logs;
  private readonly census: OutputCensus;
  private handlerPlan: HandlerPlan | undefined;

  constructor(private readonly plan: HostPlan) {
    this.logs = plan.cluster.logs.within(new Lifetime(plan.cluster.lifetime), Infinity);
    this.census = new OutputCensus(this.logs);
  }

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
    return [...this.replicas].flatMap(([index, { shard, target }]) => {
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
        directive: shard.committed?.directive,
        ...((target instanceof HandlerTarget || target instanceof SinkTarget) && target.figures),
      };
    });
  }

  /** A key's committed state as JSON, or null if it has none. Undefined if the shard is not running here, or has not reached `version`. */
  stateOf(shard: number, key: string, version = 0): string | null | undefined {
    const target = this.replicas.get(shard)?.target;
    return target instanceof HandlerTarget && target.version >= version
      ? (jsonOf(target.entries.get(entryKeyOf(key))) ?? null)
      : undefined;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.replicas].map(([shard, replica]) => this.stopReplica(shard, replica)));
    this.logs.lifetime.end();
  }

  /** So that the first step doesn't wait for a connection. A failure will be met again by that step. */
  private dialInputs(shard: number): void {
    const { cluster, deployment } = this.plan;
    const queues = deployment.inputs.flatMap((name) => cluster.catalog.get('queue', name) ?? []);
    for (const queue of queues) cluster.logs.call(partitionLogs(queue)[shard]!, 'describe', {}).catch(() => {});
  }

  private replicaOf(shard: number): Replica {
    if (!this.replicas.has(shard)) {
      const logs = this.logs.within(new Lifetime(this.logs.lifetime));
      const observer = this.plan.observe?.(shard);
      this.replicas.set(shard, { logs, observer, target: this.targetOf(shard, logs, observer) });
    }
    return this.replicas.get(shard)!;
  }

  private targetOf(shard: number, logs: Logs, observer: ShardObserver | undefined): Target {
    const { cluster, definition, deployment, database } = this.plan;
    if (definition.kind === 'sink') {
      const plan = { sink: definition, deployment, partition: shard, database: database(deployment.shards[shard]!) };
      return new SinkTarget(logs, plan, observer);
    }
    // New code is loaded before the queues that it brings are in the catalog.
    const inputs = (): LogRef[] =>
      inputsOf(definition).map(({ name }) => partitionLogs(cluster.knownQueue(name))[shard]!);
    const register = stateLogs(deployment)[shard]!;
    if (definition.kind === 'effect')
      return new EffectTarget(logs, { effect: definition, deployment, register, inputs }, observer);
    return new HandlerTarget(logs, this.planOf(definition), { shard, register, inputs }, observer);
  }

  private planOf(handler: Handler): HandlerPlan {
    const { cluster, deployment, heapBytes = Infinity, pacing = PACING } = this.plan;
    const usedBytes = (): number =>
      [...this.replicas.values()].reduce((sum, { target }) => sum + (target as HandlerTarget).index.tally.bytes, 0);
    this.handlerPlan ??= new HandlerPlan(
      cluster,
      handler,
      deployment,
      new StateBudget(handler.stateLimit, heapBytes, usedBytes),
      this.logs,
      pacing.announceEveryMs,
    );
    return this.handlerPlan;
  }

  private startShard(partition: number, { logs, target, observer }: Replica, starts: DeploymentEntry['starts']): Shard {
    const { cluster, definition, deployment, node = '' } = this.plan;
    const { hedge = definition.kind === 'effect' ? DEFAULT_EFFECT_HEDGE : 0, concurrency = 1 } =
      definition.kind === 'sink' ? {} : definition;
    const isFavourite = (): boolean => favouriteOf(deployment, partition, cluster.catalog.all('node')) === node;
    return new Shard({
      ...{ logs, target, observer, deployment, partition, starts, concurrency },
      inputs: inputsOf(definition).map((queue) => formatOf(cluster.knownQueue(queue.name), queue)),
      deadLetters: definition.deadLetter && formatOf(cluster.knownQueue(definition.deadLetter.name)),
      options: definition,
      idleMsMax: (this.plan.pacing ?? PACING).idleMsMax,
      hedge: new Hedge(hedge === 'auto' ? hedge : toMs(hedge, 'hedge'), isFavourite),
      timeoutMs: toMs(definition.timeout ?? DEFAULT_TIMEOUT, 'timeout'),
      usesEventTime: definition.kind === 'handler' && usesEventTime(definition),
      census: this.census,
      catalog: cluster.catalog,
      catalogChanges: cluster.catalog.changes,
      directives: () => {
        const latest = cluster.catalog.get('deployment', deployment.name);
        return latest?.id === deployment.id ? latest.directives : undefined;
      },
    });
  }

  /** Draining is a courtesy: whatever it leaves undone, the next replica finishes. */
  private async stopReplica(index: number, { logs, shard }: Replica): Promise<void> {
    this.replicas.delete(index);
    await Promise.race([shard?.drain().catch(() => {}), sleep(logs.world, DRAIN_MS_MAX, logs.lifetime)]);
    logs.lifetime.end();
  }
}
