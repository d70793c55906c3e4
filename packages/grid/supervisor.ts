import { finishChore } from '../client/chores.js';
import type { Cluster } from '../client/cluster.js';
import { messageOf } from '../protocol/errors.js';
import { sleep } from '../protocol/lifetime.js';
import { retire } from './retirement.js';
import { advanceRollout } from './rollout.js';

const TICK_MS = 1_000;

/** Finishes whatever the catalog shows to be half done. Every gateway runs one, and none is the leader. */
export class Supervisor {
  private readonly failures = new Map<string, string>();
  private readonly busy = new Set<string>();
  /** When it first saw each rollout, on `world.elapsed()`. */
  private rolloutsSeenAt = new Map<string, number>();

  constructor(private readonly cluster: Cluster) {}

  get problems(): string[] {
    return [...this.failures.values()];
  }

  async run(): Promise<void> {
    const { catalog, world, lifetime } = this.cluster;
    while (!lifetime.ended) {
      this.look();
      await catalog.changes.wait(lifetime, { world, afterMs: TICK_MS });
    }
  }

  private look(): void {
    const { cluster } = this;
    const tasks = new Map<string, () => Promise<void>>();
    const now = cluster.world.elapsed();
    this.rolloutsSeenAt = new Map(
      cluster.catalog.names('rollout').map((id) => [id, this.rolloutsSeenAt.get(id) ?? now]),
    );
    for (const [id, seenAt] of this.rolloutsSeenAt) {
      tasks.set(`deployment ${id}`, () => advanceRollout(cluster, id, now - seenAt));
    }
    for (const id of cluster.catalog.names('chore')) tasks.set(`clean-up ${id}`, () => finishChore(cluster, id));
    for (const deployment of cluster.catalog.all('deployment')) {
      const retiring = deployment.phase === 'stopping' || deployment.phase === 'purging';
      if (retiring) tasks.set(`undeploying ${deployment.name}`, () => retire(cluster, deployment));
    }
    for (const name of this.failures.keys()) if (!tasks.has(name)) this.failures.delete(name);
    for (const [name, task] of tasks) if (!this.busy.has(name)) void this.attempt(name, task);
  }

  private async attempt(name: string, task: () => Promise<void>): Promise<void> {
    const { catalog, world, lifetime } = this.cluster;
    const { version } = catalog;
    this.busy.add(name);
    try {
      await task();
    } catch (error) {
      this.failures.set(name, `${name}: ${messageOf(error)}`);
      await sleep(world, TICK_MS, lifetime);
    }
    this.busy.delete(name);
    if (catalog.version !== version && !lifetime.ended) this.look();
  }
}
