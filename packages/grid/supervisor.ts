import { finishChore } from '../client/chores.js';
import type { Cluster } from '../client/cluster.js';
import { messageOf } from '../protocol/errors.js';
import { sleep } from '../protocol/lifetime.js';
import { expireUpload, hasLeftovers, removeLeftovers } from './leftovers.js';
import { moveTasks, tasksAfterMoves } from './move/tasks.js';
import { retire } from './retirement.js';
import { advanceRollout } from './rollout.js';

const TICK_MS = 1_000;
/** Tasks come with changes of the catalog, so with none in hand there is no hurry. */
const IDLE_TICK_MS = 30_000;

/** Finishes whatever the catalog shows to be half done. Every gateway and runner has one, and none is the leader. */
export class Supervisor {
  private readonly failures = new Map<string, string>();
  private readonly busy = new Set<string>();
  /** When it first saw each task, on `world.elapsed()`. */
  private seenAt = new Map<string, number>();

  /** It leaves each task to others for `graceMs`, so that many nodes don't all do the same work. */
  constructor(
    private readonly cluster: Cluster,
    private readonly graceMs = 0,
  ) {}

  get problems(): string[] {
    return [...this.failures.values()];
  }

  async run(): Promise<void> {
    const { catalog, world, lifetime } = this.cluster;
    while (!lifetime.ended) {
      this.look();
      const onlyToExpire = catalog.all('rollout').filter(({ result }) => result).length;
      await catalog.changes.wait(lifetime, {
        world,
        afterMs: this.seenAt.size > onlyToExpire ? TICK_MS : IDLE_TICK_MS,
      });
    }
  }

  private look(): void {
    const { cluster } = this;
    const tasks = new Map<string, (watchedMs: number) => Promise<void>>();
    for (const id of cluster.catalog.names('rollout')) {
      tasks.set(`deployment ${id}`, (watchedMs) => advanceRollout(cluster, id, watchedMs));
    }
    if (hasLeftovers(cluster.catalog)) tasks.set('freeing what is unused', () => removeLeftovers(cluster.catalog));
    for (const name of cluster.catalog.names('upload')) {
      tasks.set(`storing ${name}`, (watchedMs) => expireUpload(cluster.catalog, name, watchedMs));
    }
    for (const id of cluster.catalog.names('chore')) tasks.set(`clean-up ${id}`, () => finishChore(cluster, id));
    for (const deployment of cluster.catalog.all('deployment')) {
      const retiring = deployment.phase === 'stopping' || deployment.phase === 'purging';
      if (retiring) tasks.set(`undeploying ${deployment.name}`, () => retire(cluster, deployment));
    }
    const moves = moveTasks(cluster);
    for (const [name, task] of [...moves, ...tasksAfterMoves(cluster)]) tasks.set(name, task);
    for (const name of this.failures.keys()) if (!tasks.has(name)) this.failures.delete(name);
    const now = cluster.world.elapsed();
    this.seenAt = new Map([...tasks.keys()].map((name) => [name, this.seenAt.get(name) ?? now]));
    for (const [name, task] of tasks) {
      const watchedMs = now - this.seenAt.get(name)!;
      // Writers wait for a move whose mover has died after sealing, so the others stand by from the start.
      const due = watchedMs >= this.graceMs || moves.has(name);
      if (due && !this.busy.has(name)) void this.attempt(name, () => task(watchedMs));
    }
  }

  private async attempt(name: string, task: () => Promise<void>): Promise<void> {
    const { catalog, world, lifetime } = this.cluster;
    const { version } = catalog;
    this.busy.add(name);
    try {
      await task();
      this.failures.delete(name);
    } catch (error) {
      this.failures.set(name, `${name}: ${messageOf(error)}`);
      await sleep(world, TICK_MS, lifetime);
    }
    this.busy.delete(name);
    if (catalog.version !== version && !lifetime.ended) this.look();
  }
}
