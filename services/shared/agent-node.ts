import type { DeploymentEntry, NodeEntry } from '../../packages/client/catalog-entries.js';
import { Agent } from '../../packages/grid/agent.js';
import { Supervisor } from '../../packages/grid/supervisor.js';
import type { Node } from './node.js';
import { SpareThread } from './thread.js';
import { type NodeMethods, startWorkerThread, ThreadWorker } from './thread-worker.js';

/** A gateway normally finishes a deployment within this time. */
const GATEWAYS_TURN_MS = 2_000;

/** Joins the cluster as a node that runs users' code, and runs the share that the catalog gives it. */
export async function startAgentNode(node: Node, own?: Partial<NodeEntry>): Promise<void> {
  const cluster = node.connect();
  await node.listen();
  const entry = await node.join(own);
  if (entry.databases?.length === 0) return;

  const methods: NodeMethods = { stateOf: (handler, shard, key) => agent.stateOf(handler, shard, key) };
  const threads = new SpareThread(() => startWorkerThread(node.config, methods));
  const agent: Agent = new Agent(
    cluster,
    entry,
    (deployment: DeploymentEntry) => new ThreadWorker(threads.take(), deployment),
  );
  node.invoke = (request) => agent.invoke(request);
  node.reports(() => agent.report());
  node.finishWork = () => Promise.all([agent.stop(), threads.stop()]);
  void new Supervisor(cluster, GATEWAYS_TURN_MS).run();
}
