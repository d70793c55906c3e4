import { CATALOG_LOG } from '../../packages/client/catalog.js';
import type { Cluster } from '../../packages/client/cluster.js';
import { dialCluster } from '../../packages/client/connection.js';
import { claimBackend, clusterIdOf, identityOf, wrongStore } from '../../packages/grid/backend-identity.js';
import { LogServer } from '../../packages/log/log-server.js';
import { claimStoreFormat } from '../../packages/log/store-format.js';
import { DeadheatError, fromFailure } from '../../packages/protocol/errors.js';
import type { LogReply } from '../../packages/protocol/generated/deadheat/v1/log.js';
import type { LogKind } from '../../packages/protocol/operations.js';
import { REGISTER_POLICY } from '../../packages/protocol/policy.js';
import { joinAddress } from '../../packages/runtime/address.js';
import type { LogHandler } from '../../packages/runtime/exchange.js';
import { startTracing } from '../../packages/runtime/tracing.js';
import { realWorld } from '../../packages/runtime/world.js';
import { openStore } from '../../packages/store/open.js';
import type { Node, NodeConfig } from './node.js';
import { cleaningSamples } from './telemetry/node-samples.js';
import { RequestMeter } from './telemetry/request-meter.js';
import { StoreMeter } from './telemetry/store-meter.js';

const TWIN_PATIENCE_MS = 1_000;
/** Lets a burst of writes share one pass, and lets `queue clean` straight after a change report what that removes. */
const QUEUE_CLEANING_DELAY_MS = 3_000;

/** Serves one store's logs. It listens only once the store is known to be the backend's own. */
export async function startLogNode(node: Node, kind: LogKind, servePlain: (cluster: Cluster) => void): Promise<void> {
  const { config, server } = node;
  if (!config.store) throw new DeadheatError('INVALID_ARGUMENT', `A ${config.service} needs --store NAME=URL.`);
  const { backend, url } = config.store;
  await node.listenForMetrics();
  const tracing = await startTracing(config.service, config.id, node.logger);
  node.onStop(() => tracing?.stop());
  const store = await openStore(url, { namespace: kind, onProblem: (problem) => node.logger.warn(problem) });
  node.onStop(() => store.close());
  await claimStoreFormat(store, backend);
  const [storeMeter, requestMeter] = [new StoreMeter(store), new RequestMeter(tracing)];
  const storeId = await identityOf(store, realWorld);
  const logs = new LogServer(realWorld, store, kind === 'queue' ? QUEUE_CLEANING_DELAY_MS : 0);
  server.addLogs(requestMeter.around(onlyFor(kind, backend, logs)));
  const labels = { service: config.service, backend };
  node.measures(() => [
    ...storeMeter.measure(labels),
    ...requestMeter.measure(labels),
    ...cleaningSamples(labels, logs.cleaner),
  ]);

  let cluster: Cluster;
  if (kind === CATALOG_LOG.kind && backend === CATALOG_LOG.backend) {
    if (((await knownClusterId(config)) ?? storeId) !== storeId) throw wrongStore(backend);
    await createCatalog(logs);
    await node.listen();
    cluster = node.connect([...new Set([node.address, ...config.root])]);
    servePlain(cluster);
    await node.whenRootAnswers(() => claimBackend(cluster, kind, backend, storeId));
  } else {
    cluster = node.connect();
    servePlain(cluster);
    await node.whenRootAnswers(() => claimBackend(cluster, kind, backend, storeId));
    await node.listen();
  }
  logs.cleaner.start();
  node.onStop(() => logs.cleaner.stop());
  node.reports(() => ({ problems: [...logs.cleaner.problems.values()] }));
  await node.join({ backend });
}

/** An address can pass from one service to another, while a client's catalog is behind. */
function onlyFor(kind: LogKind, backend: string, logs: LogServer): LogHandler {
  const value = { code: 'UNAVAILABLE', message: `This address serves only the ${kind} logs of backend ${backend}.` };
  return (request, onReply) => {
    if (!request.log || (request.log.kind === kind && request.log.backend === backend))
      return logs.handle(request, onReply);
    queueMicrotask(() => onReply({ result: { $case: 'failure', value } }));
    return () => {};
  };
}

/** The root has no catalog above it, so it asks its twins. Two roots on two stores would split the cluster. */
async function knownClusterId({
  clusterId,
  root,
  token,
  tls,
  advertise,
  grpcPort,
}: NodeConfig): Promise<string | undefined> {
  const twins = root.filter((address) => address !== joinAddress(advertise, grpcPort));
  if (clusterId || twins.length === 0) return clusterId;
  const cluster = dialCluster(token, { root: twins, tls, proxied: true, patienceMs: TWIN_PATIENCE_MS });
  // The first to start has nobody to ask.
  await cluster.catalog.catchUp().catch(() => {});
  cluster.close();
  return clusterIdOf(cluster);
}

async function createCatalog(logs: LogServer): Promise<void> {
  const { result } = await new Promise<LogReply>((resolve) =>
    logs.handle({ log: CATALOG_LOG, op: { $case: 'create', value: REGISTER_POLICY } }, resolve),
  );
  if (result?.$case === 'failure') throw fromFailure(result.value);
}
