import type { QueueDescription } from '../protocol/generated/deadheat/v1/queue.js';
import { partitionLogs } from './catalog-entries.js';
import type { Cluster } from './cluster.js';
import { withDefaults } from './queue-settings.js';

export async function describeQueue(cluster: Cluster, name: string): Promise<QueueDescription> {
  await cluster.catalog.catchUp();
  const queue = cluster.knownQueue(name);
  const partitions = await Promise.all(
    partitionLogs(queue).map(async (log, partition) => {
      const { start, end, records, bytes } = await cluster.logs.call(log, 'describe', {});
      return { partition, backend: log.backend, start, end, records, bytes };
    }),
  );
  return { name, codec: queue.codec, settings: withDefaults(queue.settings), partitions };
}
