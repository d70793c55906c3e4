import { DeadheatError } from '../../packages/protocol/errors.js';
import { startAgentNode } from '../shared/agent-node.js';
import type { Node } from '../shared/node.js';

export function start(node: Node): Promise<void> {
  const { databases } = node.config;
  for (const [name, url] of Object.entries(databases)) {
    if (/^postgres(ql)?:\/\//.test(url)) continue;
    throw new DeadheatError(
      'INVALID_ARGUMENT',
      `Database ${name} needs a URL like postgres://user:password@host:port/database.`,
    );
  }
  return startAgentNode(node, { databases: Object.keys(databases).sort() });
}
