import { listBackends } from '../../client/backends.js';
import { openConnection } from '../../client/connection.js';
import { DEFAULT_BACKEND } from '../../protocol/operations.js';
import { plural } from '../../protocol/text.js';
import type { ClusterWish } from './layout.js';
import type { LocalCluster } from './local-cluster.js';

/** A warning for each backend that holds data and was not started. A refusal would lock out whoever has lost a store. */
export async function missingStores(local: LocalCluster, { stores }: ClusterWish): Promise<string[]> {
  const { cluster } = await openConnection(local);
  const backends = await listBackends(cluster).finally(() => cluster.close());
  return backends
    .filter(({ name, shards }) => shards.length > 0 && name !== DEFAULT_BACKEND && !Object.hasOwn(stores, name))
    .map(({ name, shards }) => {
      const cause = `Backend ${name} holds ${plural(shards.length, 'shard')}, as of ${shards[0]!.kind} ${shards[0]!.name}, and no --store names it.`;
      return `${cause} Whatever needs it will wait or fail. Start again with --store ${name}=URL, as it was given before.`;
    });
}
