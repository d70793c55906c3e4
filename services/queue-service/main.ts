import { queueService } from '../../packages/api/queue-service.js';
import { Producer } from '../../packages/client/producer.js';
import { QueueServiceService } from '../../packages/protocol/generated/deadheat/v1/queue.js';
import { startLogNode } from '../shared/log-node.js';
import type { Node } from '../shared/node.js';

export function start(node: Node): Promise<void> {
  return startLogNode(node, 'queue', (cluster) =>
    node.server.add(QueueServiceService, queueService(cluster, new Producer(cluster), node.server.serving)),
  );
}
