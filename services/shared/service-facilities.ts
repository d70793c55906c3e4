import type { DeploymentEntry } from '../../packages/client/catalog-entries.js';
import { Client } from '../../packages/client/client.js';
import type { Cluster } from '../../packages/client/cluster.js';
import { CLIENT_PATIENCE_MS, dialCluster } from '../../packages/client/connection.js';
import { Gateway } from '../../packages/client/gateway.js';
import { StateReader } from '../../packages/client/state-reader.js';
import type { InstancePlan } from '../../packages/grid/service-instance.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { partitionOf } from '../../packages/protocol/partition.js';
import type { Channel } from './channel.js';
import type { NodeConfig } from './node.js';
import type { NodeMethods } from './thread-worker.js';

/** What a service's context offers beside its own identity. */
export function facilitiesOf(
  cluster: Cluster,
  { token, tls, root }: NodeConfig,
  { placement }: DeploymentEntry,
  node: Channel<NodeMethods>,
): InstancePlan['facilities'] {
  const { catalog } = cluster;
  let client: Client | undefined;
  return {
    get client(): Client {
      // Without a gateway in the cluster, only the calls that need one fail.
      const url = catalog.all('node').find((one) => one.url)?.url ?? `${tls ? 'https' : 'http'}://gateway.invalid`;
      client ??= new Client({
        cluster: dialCluster(token, { root, tls, patienceMs: CLIENT_PATIENCE_MS }),
        gateway: new Gateway({ url, token, tls }),
      });
      return client;
    },

    state: async <State>(key = placement!.affinity?.key): Promise<State | undefined> => {
      const { affinity } = placement!;
      if (!affinity)
        throw new DeadheatError(
          'INVALID_ARGUMENT',
          'ctx.state is for a service with an affinity. Use ctx.client.state.',
        );
      const handler = catalog.all('deployment').find(({ id }) => id === affinity.handler);
      // It is in the same rollout, and has no state yet.
      if (!handler) return undefined;
      const local = await node.call('stateOf', handler.id, partitionOf(key!, handler.shards.length), key!);
      if (local !== undefined) return local === null ? undefined : JSON.parse(local);
      return (await new StateReader(cluster).stateOf(handler.name, key!)) as State | undefined;
    },
  };
}
