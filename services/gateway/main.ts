import { QUEUE_SERVICE } from '../../packages/api/queue-definition.js';
import { queueService } from '../../packages/api/queue-service.js';
import { stateService } from '../../packages/api/state-service.js';
import type { NodeEntry } from '../../packages/client/catalog-entries.js';
import { Producer } from '../../packages/client/producer.js';
import { ServiceCaller } from '../../packages/client/service-caller.js';
import type { AskReplicas } from '../../packages/client/state-reader.js';
import { detectFailures } from '../../packages/grid/failure-detector.js';
import { stateFromReplicas } from '../../packages/grid/replica-state.js';
import { gatherStatus } from '../../packages/grid/status.js';
import { Supervisor } from '../../packages/grid/supervisor.js';
import {
  GridServiceService,
  NodeServiceService,
  ReplicaServiceService,
  type ReportResponse,
} from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { StateServiceService } from '../../packages/protocol/generated/deadheat/v1/state.js';
import { UnaryCaller } from '../../packages/runtime/grpc-client.js';
import { unary } from '../../packages/runtime/grpc-methods.js';
import type { Node } from '../shared/node.js';
import { pingerOf } from '../shared/pings.js';
import { gridOperations, gridService } from './grid-service.js';
import { serveHttp } from './http.js';
import { proxyLogs } from './log-proxy.js';

const REPORT_TIMEOUT_MS = 1_000;

export async function start(node: Node): Promise<void> {
  const { server, config } = node;
  const { serving } = server;
  const cluster = node.connect();
  const producer = new Producer(cluster);
  const caller = new UnaryCaller(config.token, config.tls);
  const ask = ({ address }: NodeEntry): Promise<ReportResponse> =>
    caller.call(address, NodeServiceService.report, {}, REPORT_TIMEOUT_MS);
  const services = new ServiceCaller(cluster, caller);
  const askReplicas: AskReplicas = (request) =>
    stateFromReplicas(cluster, request, ({ address }) =>
      caller.call(address, ReplicaServiceService.getState, request, REPORT_TIMEOUT_MS),
    );
  const grid = gridOperations(node, services, ask);
  node.onStop(() => caller.close());

  server.add(QUEUE_SERVICE, queueService(cluster, producer, serving));
  server.add(StateServiceService, stateService(cluster, serving));
  server.add(GridServiceService, gridService(grid, serving));
  server.add(ReplicaServiceService, { getState: unary(serving, askReplicas) });
  server.addLogs(proxyLogs(cluster));
  await node.listen();
  const url = await serveHttp({
    node,
    cluster,
    producer,
    services,
    grid,
    askReplicas,
    status: () => gatherStatus(cluster, ask),
  });
  await node.join({ url });

  const supervisor = new Supervisor(cluster);
  node.reports(() => ({ problems: supervisor.problems }));
  void supervisor.run();
  void detectFailures(cluster, pingerOf(node, caller));
}
