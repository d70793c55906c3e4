import type { DeploymentEntry, NodeEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { type Failure, messageOf, toFailure } from '../protocol/errors.js';
import type { ReplicaReport } from '../protocol/generated/deadheat/v1/grid.js';
import { backoffMs, Lifetime, sleep } from '../protocol/lifetime.js';
import { reportKey, shardsOfNode } from './assignment.js';

/** A Host at arm's length, where users' code can crash without taking the node with it. */
export interface Worker {
  /** Rejects if it dies. */
  readonly crashed: Promise<never>;
  /** Loads the code. A worker that has failed in any way is stopped and replaced. */
  prepare(shards: readonly number[], catalogVersion: number): Promise<void>;
  run(shards: readonly number[], starts: DeploymentEntry['starts'], catalogVersion: number): Promise<void>;
  report(): Promise<{ replicas: ReplicaReport[]; problems: string[] }>;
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
  done?: Promise<void>;
}

/** Keeps a runner's or sink's workers in line with the catalog. While the root is away, they just carry on. */
export class Agent {
  private readonly duties = new Map<string, Duty>();
  private shares = new Map<string, Share>();
  private readonly lifetime: Lifetime;

  constructor(
    private readonly cluster: Cluster,
    private readonly node: NodeEntry,
    private readonly startWorker: (deployment: DeploymentEntry) => Worker,
  ) {
    this.lifetime = new Lifetime(cluster.lifetime);
    this.lifetime.onEnd(cluster.catalog.changes.listen(() => this.reconcile()));
    this.reconcile();
  }

  async report(): Promise<{ replicas: ReplicaReport[]; problems: string[] }> {
    const duties = [...this.duties.values()];
    const reports = await Promise.all(duties.flatMap(({ worker }) => worker?.report() ?? []));
    const problems = [
      ...duties.flatMap(({ problem }) => problem ?? []),
      ...reports.flatMap((report) => report.problems),
    ];
    return { replicas: reports.flatMap((report) => report.replicas), problems };
  }

  async stop(): Promise<void> {
    this.lifetime.end();
    await Promise.all([...this.duties.values()].map(({ done }) => done));
  }

  private reconcile(): void {
    const { catalog } = this.cluster;
    // A node that was taken for dead keeps its shards until it has joined again. An extra replica does no harm.
    const nodes = [...catalog.all('node').filter(({ id }) => id !== this.node.id), this.node];
    const wanted: Omit<Share, 'shards'>[] = [
      ...catalog
        .all('deployment')
        .filter(({ phase }) => phase === 'running')
        .map((deployment) => ({ deployment })),
      ...catalog
        .names('rollout')
        .flatMap((rollout) =>
          catalog.get('rollout', rollout)!.deployments.map((deployment) => ({ deployment, rollout })),
        ),
    ];
    this.shares = new Map();
    for (const share of wanted) {
      const shards = shardsOfNode(share.deployment, this.node.id, nodes);
      if (shards.length > 0)
        this.shares.set(`${share.deployment.name} ${share.deployment.generation}`, { ...share, shards });
    }
    for (const [key, duty] of this.duties) {
      if (this.shares.has(key)) continue;
      duty.lifetime.end();
      this.duties.delete(key);
    }
    for (const key of this.shares.keys()) {
      if (this.duties.has(key)) continue;
      const duty: Duty = { lifetime: new Lifetime(this.lifetime) };
      this.duties.set(key, duty);
      duty.done = this.keepRunning(key, duty);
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
        duty.problem = `${share.deployment.name} failed, and is being started again: ${messageOf(error)}`;
      }
      tenure.end();
      duty.worker = undefined;
      await worker.stop();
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
    const { catalog, world } = this.cluster;
    const { deployment, rollout: id } = this.shares.get(key) ?? {};
    if (id === undefined) return;
    const name = reportKey(this.node.id, deployment!);
    const unreported = (): boolean => {
      const rollout = catalog.get('rollout', id);
      return rollout !== undefined && !rollout.result && !rollout.reports[name];
    };
    while (unreported() && !lifetime.ended) {
      await catalog
        .update((edit) => {
          const rollout = catalog.get('rollout', id)!;
          if (unreported())
            edit.set('rollout', id, { ...rollout, reports: { ...rollout.reports, [name]: { failure } } });
        })
        .catch(() => sleep(world, 500, lifetime));
    }
  }
}
