import type { NodeEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { sleep } from '../protocol/lifetime.js';
import { hasStandIn, removeNode } from './membership.js';

const ROUND_MS = 250;
const RUNNER_ROUNDS = 5;
/** Clients route around a silent service by themselves, so removing it is only tidying. */
const SERVICE_ROUNDS = 240;

/**
 * Removes nodes that have gone silent, so that their shards get new twins. Nothing on the data path waits for this, and a
 * wrong guess is harmless. It counts rounds, not time, so that it can itself be frozen without blaming others.
 */
export async function detectFailures(cluster: Cluster, ping: (node: NodeEntry) => Promise<unknown>): Promise<void> {
  const { catalog, world, lifetime } = cluster;
  const watched = new WeakMap<NodeEntry, { silentRounds: number; asking: boolean }>();
  while (!lifetime.ended) {
    for (const node of catalog.all('node')) {
      const watch = watched.get(node) ?? { silentRounds: 0, asking: false };
      watched.set(node, watch);
      const patience = node.service === 'handler-runner' || node.service === 'db-sink' ? RUNNER_ROUNDS : SERVICE_ROUNDS;
      const gone = ++watch.silentRounds > patience && hasStandIn(catalog, node);
      if (watch.asking && !gone) continue;
      if (gone) watch.silentRounds = 0;
      watch.asking = true;
      void (gone ? removeNode(cluster, node) : ping(node))
        .then(() => Object.assign(watch, { silentRounds: 0 }))
        // Silence is the finding, and a removal that fails is tried again.
        .catch(() => {})
        .finally(() => Object.assign(watch, { asking: false }));
    }
    await sleep(world, ROUND_MS, lifetime);
  }
}
