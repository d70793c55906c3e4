import type { NodeEntry } from '../../packages/client/catalog-entries.js';
import { Agent } from '../../packages/grid/agent.js';
import type { Node } from './node.js';
import { ThreadWorker } from './thread-worker.js';

/** Joins the cluster as a node that runs users' code, and runs the share that the catalog gives it. */
export async function startAgentNode(node: Node, own?: Partial<NodeEntry>): Promise<void> {
  const cluster = node.connect();
  await node.listen();
  const agent = new Agent(
    cluster,
    await node.join(own),
    (deployment) => new ThreadWorker({ config: node.config, deployment }),
  );
  node.reports(() => agent.report());
  node.onStop(() => agent.stop());
}
