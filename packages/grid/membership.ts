import { isDeepStrictEqual } from 'node:util';
import type { Catalog } from '../client/catalog.js';
import { instanceKey, type NodeEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { type Lifetime, sleep } from '../protocol/lifetime.js';

const RETRY_MS = 500;

export async function join({ catalog }: Cluster, node: NodeEntry): Promise<void> {
  const stored: NodeEntry = JSON.parse(JSON.stringify(node));
  await catalog.update(
    (edit) => isDeepStrictEqual(catalog.get('node', node.id), stored) || edit.set('node', node.id, node),
  );
}

/** A node that was only frozen or cut off finds itself removed, and comes back. A restored catalog may list its past self. */
export async function stayJoined(cluster: Cluster, node: NodeEntry, lifetime: Lifetime): Promise<void> {
  const { catalog, world } = cluster;
  for (let { restoredAt: joinedAfter } = catalog; !lifetime.ended; ) {
    const { restoredAt } = catalog;
    try {
      if (catalog.get('node', node.id) && restoredAt === joinedAfter) await catalog.changes.wait(lifetime);
      else await join(cluster, node);
      joinedAfter = restoredAt;
    } catch {
      await sleep(world, RETRY_MS, lifetime);
    }
  }
}

/** Leaves the entry alone if the node has since started again, or if no other can do its work. */
export async function removeNode({ catalog }: Cluster, node: NodeEntry): Promise<void> {
  await catalog.update((edit) => {
    const listed = catalog.get('node', node.id);
    if (listed?.pid !== node.pid || listed.address !== node.address || !hasStandIn(catalog, node)) return;
    edit.delete('node', node.id);
    // In the same swap, or a node that came back could take its old instances for current ones.
    for (const instance of catalog.all('instance'))
      if (instance.node === node.id) edit.delete('instance', instanceKey(instance));
  });
}

export function hasStandIn(catalog: Catalog, { id, service, backend, databases = [] }: NodeEntry): boolean {
  if (backend !== undefined && catalog.get('retired', backend)) return true;
  const peers = catalog
    .all('node')
    .filter((node) => node.id !== id && node.service === service && node.backend === backend);
  return peers.length > 0 && databases.every((database) => peers.some((peer) => peer.databases!.includes(database)));
}
