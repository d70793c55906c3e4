import { replicaService } from '../../packages/api/replica-service.js';
import type { DeploymentEntry, NodeEntry } from '../../packages/client/catalog-entries.js';
import { Agent } from '../../packages/grid/agent.js';
import { untilWorking } from '../../packages/grid/readiness.js';
import { Supervisor } from '../../packages/grid/supervisor.js';
import { ReplicaServiceService } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { chosenExporter } from '../../packages/runtime/tracing.js';
import type { Node } from './node.js';
import { answerPings } from './pings.js';
import { SpareThreads } from './spare-threads.js';
import { WorkerWatch } from './telemetry/worker-watch.js';
import { type NodeMethods, startWorkerThread, ThreadWorker } from './thread-worker.js';

/** A gateway normally finishes a deployment within this time. */
const GATEWAYS_TURN_MS = 2_000;

/** Joins the cluster as a node that runs users' code, and runs the share that the catalog gives it. Resolves once that runs. */
export async function startAgentNode(node: Node, own?: Partial<NodeEntry>): Promise<void> {
  // A wrong setting must stop the node here, and not each worker later.
  chosenExporter();
  const cluster = node.connect();
  answerPings(node);
  await node.listen();
  const entry = await node.join(own);
  if (entry.databases?.length === 0) return;

  const methods: NodeMethods = { stateOf: (handler, shard, key) => agent.stateOf(handler, shard, key) };
  const threads = new SpareThreads(node, () => startWorkerThread(node.config, methods));
  const workers = new WorkerWatch(node.logger);
  const agent: Agent = new Agent(cluster, entry, (deployment: DeploymentEntry) =>
    workers.add(new ThreadWorker(threads.take(), deployment)),
  );
  node.invoke = (request) => agent.invoke(request);
  node.server.add(ReplicaServiceService, replicaService(agent, node.server.serving));
  node.reports(() => agent.report());
  node.measures(() => workers.measure());
  node.attempts = (request) => workers.attempts(request);
  node.finishWork = () => Promise.all([agent.stop(), threads.stop()]);
  void new Supervisor(cluster, GATEWAYS_TURN_MS).run();
  await untilWorking(cluster, entry.id, () => agent.report());
}
