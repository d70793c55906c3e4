// The thread that runs one generation of one deployment, with its own connections to the cluster.
import { getHeapStatistics } from 'node:v8';
import { parentPort, workerData } from 'node:worker_threads';
import type { DeploymentEntry } from '../../packages/client/catalog-entries.js';
import { dialCluster } from '../../packages/client/connection.js';
import type { SinkDatabase } from '../../packages/engine/sink-database.js';
import { clusterIdOf } from '../../packages/grid/backend-identity.js';
import { fetchBundle } from '../../packages/grid/bundles.js';
import { Host } from '../../packages/grid/host.js';
import { type Definition, definitionsIn } from '../../packages/grid/manifest.js';
import { ServiceHost } from '../../packages/grid/service-host.js';
import { toMs } from '../../packages/protocol/duration.js';
import { messageOf } from '../../packages/protocol/errors.js';
import type {
  InvokeRequest,
  InvokeResponse,
  ReplicaReport,
} from '../../packages/protocol/generated/deadheat/v1/grid.js';
import type { Sample } from '../../packages/protocol/generated/deadheat/v1/telemetry.js';
import { createLogger } from '../../packages/runtime/logger.js';
import { startTracing } from '../../packages/runtime/tracing.js';
import { DEFAULT_TIMEOUT } from '../../packages/sdk/racing.js';
import { Channel } from './channel.js';
import { loadModule } from './load-module.js';
import type { NodeConfig } from './node.js';
import { facilitiesOf } from './service-facilities.js';
import type { AttemptsQuery, FoundAttempts } from './telemetry/recent-attempts.js';
import { WorkerTelemetry } from './telemetry/worker-telemetry.js';
import type { NodeMethods } from './thread-worker.js';
import { describeThrown, usersStack } from './users-stack.js';

/** A deployment is some ten swaps, and waking every thread for each would starve the running shards. */
const CATALOG_LAG_MS = 250;

const config = workerData as NodeConfig;
const cluster = dialCluster(config.token, { root: config.root, tls: config.tls, patienceMs: Infinity });
cluster.catalog.lagByUpTo(CATALOG_LAG_MS);
const logger = createLogger(config);
const tracing = await startTracing(config.service, config.id, logger);
// Only a sink's thread loads the PostgreSQL client.
const postgres = config.service === 'db-sink' ? await import('../db-sink/postgres-sink.js') : undefined;
let host: Host | ServiceHost | undefined;
let telemetry: WorkerTelemetry;

async function definitionOf({ name, kind, bundle, history }: DeploymentEntry): Promise<Definition> {
  const exportName = history?.at(-1)?.exportName ?? name;
  const code = await fetchBundle(cluster.logs, bundle);
  telemetry.output.expect(code);
  const definitions = definitionsIn(await loadModule(code));
  const definition = definitions.find((one) => one.name === exportName && one.kind === kind);
  if (!definition) throw new Error(`Here the module exports no ${kind} ${exportName}.`);
  return definition;
}

function hostOf(deployment: DeploymentEntry, definition: Definition, timeoutMs: number): Host | ServiceHost {
  if (definition.kind === 'service') {
    // An instance must stop as soon as the catalog has replaced it.
    cluster.catalog.lagByUpTo(0);
    const facilities = facilitiesOf(cluster, config, deployment, node);
    const crash = (error: unknown): void =>
      process.nextTick(() => {
        throw messageOf(error);
      });
    return new ServiceHost({
      cluster,
      deployment,
      definition,
      facilities,
      crash,
      node: config.id,
      describe: describeThrown,
    });
  }
  // Connections are made when they are first used.
  const open = (name: string, url: string): SinkDatabase =>
    new postgres!.PostgresSink(name, url, clusterIdOf(cluster)!, timeoutMs);
  const databases = new Map(Object.entries(config.databases).map(([name, url]) => [name, open(name, url)]));
  return new Host({
    cluster,
    definition,
    deployment,
    database: (name) => databases.get(name)!,
    observe: telemetry.observe,
    heapBytes: getHeapStatistics().heap_size_limit,
  });
}

const methods = {
  /** Gives how long its code may hold the thread. */
  async prepare(deployment: DeploymentEntry, shards: readonly number[], catalogVersion: number): Promise<number> {
    await cluster.catalog.reach(catalogVersion);
    telemetry = new WorkerTelemetry(cluster, config.id, deployment, logger, tracing);
    const definition = await definitionOf(deployment);
    const timeoutMs = definition.kind === 'service' ? 0 : toMs(definition.timeout ?? DEFAULT_TIMEOUT, 'timeout');
    host = hostOf(deployment, definition, timeoutMs);
    await host.prepare(shards);
    return timeoutMs;
  },

  async run(shards: readonly number[], starts: DeploymentEntry['starts'], catalogVersion: number): Promise<void> {
    await cluster.catalog.reach(catalogVersion);
    host!.run(shards, starts);
  },

  async invoke(request: InvokeRequest): Promise<InvokeResponse> {
    return host instanceof ServiceHost ? host.invoke(request) : { absent: true };
  },

  stateOf(shard: number, key: string, version: number): string | null | undefined {
    return host instanceof Host ? host.stateOf(shard, key, version) : undefined;
  },

  report(): { replicas: ReplicaReport[]; problems: string[] } {
    const replicas = (host instanceof Host ? host.reports() : []).map(({ blocked, ...replica }) => ({
      ...replica,
      blocked: blocked && { ...blocked, stack: usersStack(blocked.stack) },
    }));
    return { replicas, problems: cluster.logs.problems };
  },

  measure(): Sample[] {
    return telemetry.measure();
  },

  attempts(query: AttemptsQuery): FoundAttempts {
    return telemetry.recent.find(query);
  },

  async stop(): Promise<void> {
    await host?.stop();
    await tracing?.stop();
  },
};

export type WorkerMethods = typeof methods;
const node: Channel<NodeMethods> = new Channel(parentPort!, methods);
