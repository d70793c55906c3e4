import { startAgentNode } from '../shared/agent-node.js';
import type { Node } from '../shared/node.js';

export function start(node: Node): Promise<void> {
  return startAgentNode(node);
}
