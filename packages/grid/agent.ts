import type { DeploymentEntry, NodeEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { isActive } from '../client/deployments.js';
import { type Failure, messageOf, toFailure } from '../protocol/errors.js';
import type {
  InvokeRequest,
  InvokeResponse,
  ReplicaReport,
  ReportResponse,
} from '../protocol/generated/deadheat/v1/grid.js';
import { backoffMs, Lifetime, sleep } from '../protocol/lifetime.js';
import { assignmentOf, reportKey, surroundingsOf } from './assignment.js';
import { markCrashed } from './instance-claims.js';
import { LoadReports } from './load-reports.js';
import { WorkerCounts } from './worker-counts.js';

/** A Host at arm's length, where users' code can crash without taking the node with it. */
export interface Worker {
  /** Rejects if it dies. */
  readonly crashed: Promise<never>;
  /** Loads the code. A worker that has failed in any way is stopped and replaced. */
  prepare(shards: readonly number[], catalogVersion: number): Promise<void>;
  run(shards: readonly number[], starts: DeploymentEntry['starts'], catalogVersion: number): Promise<void>;
  report(): Promise<{ replicas: ReplicaReport[]; problems: string[] }>;
  /** Of a service. */
  invoke(request: InvokeRequest): Promise<InvokeResponse>;
  /** Of a handler, as `Host.stateOf` gives it. */
  stateOf(shard: number, key: string, version: number): Promise<string | null | undefined>;
  stop(): Promise<void>;
}

/** This node's share of one generation of a deployment. */
interface Share {
  readonly deployment: DeploymentEntry;
  readonly shards: readonly number[];
  /** While it is set, the code is loaded but does not run. */
  readonly rollout?: string;
}

interface Duty {
  readonly lifetime: Lifetime;
  worker?: Worker;
  problem?: string;
}

/** Keeps a runner's or sink's workers in line with the catalog. While the root is away, they just carry on. */
export class Agent {
  private readonly duties = new Map<string, Duty>();
  private shares = new Map<string, Share>();
  /** Also those that are no longer wanted and have yet to stop. */
  private readonly running = new Map<Promise<void>, DeploymentEntry>();
  private readonly counts = new WorkerCounts();
  private readonly loadReports: LoadReports;
  private readonly lifetime: Lifetime;

  constructor(
    private readonly cluster: Cluster,
    private readonly node: NodeEntry,
    private readonly startWorker: (deployment: DeploymentEntry) => Worker,
  ) {
    this.loadReports = new LoadReports(cluster);
    this.lifetime = new Lifetime(cluster.lifetime);
    this.lifetime.onEnd(cluster.catalog.changes.listen(() => this.reconcile()));
    this.reconcile();
  }

  async report(): Promise<Omit<ReportResponse, 'node'>> {
    const reports = await Promise.all(
      [...this.duties].map(async ([key, { worker, problem }]) => {
        const { name } = this.shares.get(key)!.deployment;
        const { replicas = [], problems = [] } = (await worker?.report()) ?? {};
        // The worker doesn't hear of a rename.
        return {
          replicas: replicas.map((replica) => ({ ...replica, deployment: name })),
          problems: [...problems, ...(problem ? [problem] : [])],
        };
      }),
    );
    const present = [...this.running.values()].map(
      (deployment) => this.shares.get(keyOf(deployment))?.deployment ?? deployment,
    );
    return {
      replicas: reports.flatMap(({ replicas }) => replicas),
      problems: reports.flatMap(({ problems }) => problems),
      workers: this.counts.reports(present),
    };
  }

  async invoke(request: InvokeRequest): Promise<InvokeResponse> {
    const { catalog, world } = this.cluster;
    await catalog.reach(request.catalogVersion);
    const key = keyOf({ id: request.deployment, generation: request.generation });
    const { worker } = this.duties.get(key) ?? {};
    if (!worker || this.shares.get(key)!.rollout !== undefined) return { absent: true };
    return this.counts.timed(world, request, () => worker.invoke(request));
  }

  /** From this node's replica of a handler's shard, as `Host.stateOf` gives it. */
  async stateOf(handler: string, shard: number, key: string, version = 0): Promise<string | null | undefined> {
    const current = [...this.shares.values()].find(
      ({ deployment, rollout }) => deployment.id === handler && rollout === undefined,
    );
    // A worker that is going has no state to give, and the caller then asks the store.
    return (
      current &&
      this.duties
        .get(keyOf(current.deployment))
        ?.worker?.stateOf(shard, key, version)
        .catch(() => undefined)
    );
  }

  async stop(): Promise<void> {
    this.lifetime.end();
    await Promise.all(this.running.keys());
  }

  private wantedShares(): Map<string, Share> {
    const { catalog } = this.cluster;
    const { id } = this.node;
    const current = catalog.all('deployment').filter((deployment) => isActive(catalog, deployment));
    const wanted: Omit<Share, 'shards'>[] = [
      ...current.map((deployment) => ({ deployment })),
      ...catalog
        .names('rollout')
        .flatMap((rollout) =>
          catalog.get('rollout', rollout)!.deployments.map((deployment) => ({ deployment, rollout })),
        ),
    ];
    const shares = wanted.map((share): Share => {
      const surroundings = surroundingsOf(catalog, share.deployment);
      // A node that was taken for dead keeps its shards until it has joined again, as an extra replica does no harm.
      // Its services have been started elsewhere.
      const unlisted = share.deployment.kind !== 'service' && !catalog.get('node', id);
      const nodes = unlisted ? [...surroundings.nodes, this.node] : surroundings.nodes;
      return { ...share, shards: assignmentOf(share.deployment, { ...surroundings, nodes }).get(id) ?? [] };
    });
    return new Map(shares.filter(({ shards }) => shards.length > 0).map((share) => [keyOf(share.deployment), share]));
  }

  private reconcile(): void {
    this.shares = this.wantedShares();
    for (const [key, duty] of this.duties) {
      if (this.shares.has(key)) continue;
      duty.lifetime.end();
      this.duties.delete(key);
    }
    for (const [key, { deployment }] of this.shares) {
      if (this.duties.has(key)) continue;
      const duty: Duty = { lifetime: new Lifetime(this.lifetime) };
      this.duties.set(key, duty);
      const done: Promise<void> = this.keepRunning(key, duty).then(() => void this.running.delete(done));
      this.running.set(done, deployment);
    }
  }

  private async keepRunning(key: string, duty: Duty): Promise<void> {
    const { world } = this.cluster;
    for (let failures = 1; !duty.lifetime.ended; failures++) {
      const share = this.shares.get(key)!;
      const worker = this.startWorker(share.deployment);
      const tenure = new Lifetime(duty.lifetime);
      const startedAt = world.elapsed();
      duty.worker = worker;
      let failure: unknown;
      try {
        await Promise.race([
          this.direct(key, worker, tenure, duty),
          worker.crashed,
          new Promise<void>((end) => tenure.onEnd(end)),
        ]);
      } catch (error) {
        failure = error;
        this.counts.restarted(share.deployment.id);
        duty.problem = `${share.deployment.name} failed, and is being started again: ${messageOf(error)}`;
      }
      tenure.end();
      duty.worker = undefined;
      await worker.stop();
      if (failure !== undefined && share.deployment.kind === 'service') {
        // If the root is away, calls still find that the instances are absent.
        await markCrashed(this.cluster.catalog, share.deployment, this.node.id).catch(() => {});
      }
      if (failure !== undefined) await this.reportLoad(key, toFailure(failure), duty.lifetime);
      if (world.elapsed() - startedAt > 60_000) failures = 1;
      await sleep(world, backoffMs(world, failures, 100, 5_000), duty.lifetime);
    }
  }

  private async direct(key: string, worker: Worker, tenure: Lifetime, duty: Duty): Promise<void> {
    const { catalog, world } = this.cluster;
    await worker.prepare(this.shares.get(key)!.shards, catalog.version);
    void this.reportLoad(key, undefined, tenure);
    // A worker that keeps crashing stays in `status`. One that has recovered leaves it.
    void sleep(world, 10_000, tenure).then(() => tenure.ended || Object.assign(duty, { problem: undefined }));
    for (let running = ''; !tenure.ended; ) {
      const { deployment, shards, rollout } = this.shares.get(key)!;
      if (rollout !== undefined || shards.join() === running) {
        await catalog.changes.wait(tenure);
      } else {
        running = shards.join();
        await worker.run(shards, deployment.starts, catalog.version);
      }
    }
  }

  private async reportLoad(key: string, failure: Failure | undefined, lifetime: Lifetime): Promise<void> {
    const share = this.shares.get(key);
    if (share?.rollout === undefined) return;
    const nameOf = ({ deployment }: Share): string => reportKey(this.node.id, deployment);
    const expected = [...this.shares.values()].filter(({ rollout }) => rollout === share.rollout).map(nameOf);
    await this.loadReports.send({ rollout: share.rollout, name: nameOf(share), failure }, expected, lifetime);
  }
}

function keyOf({ id, generation }: Pick<DeploymentEntry, 'id' | 'generation'>): string {
  return `${id} ${generation}`;
}
