import { toDeadheatError } from '../../packages/protocol/errors.js';
import { postgresAddress } from '../../packages/store/postgres-address.js';
import { startAgentNode } from '../shared/agent-node.js';
import type { Node } from '../shared/node.js';

export function start(node: Node): Promise<void> {
  const { databases } = node.config;
  for (const [name, url] of Object.entries(databases)) {
    try {
      postgresAddress(url);
    } catch (error) {
      throw toDeadheatError(error).at(`Database ${name}`);
    }
  }
  return startAgentNode(node, { databases: Object.keys(databases).sort() });
}
