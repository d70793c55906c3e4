import type { NodeEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { sleep } from '../protocol/lifetime.js';
import { hasStandIn, removeNode } from './membership.js';

const ROUND_MS = 250;
/** In rounds. A node whose silence has outlasted the patience gets one more, as a last chance. */
const RUNNER_PACE = { pingEvery: 1, patience: 4 };
/** Clients route around a silent service by themselves, so removing it is only tidying, and each ping delays its work. */
const SERVICE_PACE = { pingEvery: 20, patience: 240 };

type Ping = (node: NodeEntry) => Promise<unknown>;

/**
 * Removes nodes that have gone silent, so that their shards get new twins. Nothing on the data path waits for this, but a
 * wrong guess restarts the node's services. It counts rounds, not time, so that it can be frozen without blaming others.
 */
export async function detectFailures(cluster: Cluster, ping: Ping): Promise<void> {
  const { catalog, world, lifetime } = cluster;
  const watches = new WeakMap<NodeEntry, Watch>();
  for (let watched = 0; !lifetime.ended; ) {
    for (const node of catalog.all('node')) {
      if (!watches.has(node)) watches.set(node, new Watch(cluster, node, ping, watched++));
      watches.get(node)!.nextRound();
    }
    await sleep(world, ROUND_MS, lifetime);
  }
}

class Watch {
  private silentRounds = 0;
  private openPings = 0;
  private removing = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly node: NodeEntry,
    private readonly ping: Ping,
    /** Each starts at another, so that the rare pings don't all take the cores from the data path together. */
    private round: number,
  ) {}

  nextRound(): void {
    if (++this.round % this.pace.pingEvery !== 0) return;
    // A node that nothing can replace stays listed, whatever its pings would show.
    if (!hasStandIn(this.cluster.catalog, this.node)) {
      this.silentRounds = 0;
      return;
    }
    this.silentRounds += this.pace.pingEvery;
    if (this.openPings === 0) void this.ask();
    if (this.overdue && !this.removing) void this.removeIfStillSilent();
  }

  private get pace(): typeof RUNNER_PACE {
    const { service } = this.node;
    return service === 'handler-runner' || service === 'db-sink' ? RUNNER_PACE : SERVICE_PACE;
  }

  private get overdue(): boolean {
    return this.silentRounds > this.pace.patience;
  }

  private async ask(): Promise<void> {
    this.openPings++;
    try {
      await this.ping(this.node);
      this.silentRounds = 0;
    } catch {
      // Silence is the finding.
    }
    this.openPings--;
  }

  /** To a detector that is cut off, every node is silent. So it first reaches the root, and then asks once more. */
  private async removeIfStillSilent(): Promise<void> {
    const { catalog, world, lifetime } = this.cluster;
    this.removing = true;
    try {
      await catalog.catchUp();
      void this.ask();
      await sleep(world, ROUND_MS, lifetime);
      if (this.overdue) await removeNode(this.cluster, this.node);
    } catch {
      // The next round tries again.
    }
    this.removing = false;
  }
}
