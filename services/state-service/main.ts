import { stateService } from '../../packages/api/state-service.js';
import { StateServiceService } from '../../packages/protocol/generated/deadheat/v1/state.js';
import { startLogNode } from '../shared/log-node.js';
import type { Node } from '../shared/node.js';

export function start(node: Node): Promise<void> {
  return startLogNode(node, 'state', (cluster) =>
    node.server.add(StateServiceService, stateService(cluster, node.server.serving)),
  );
}
