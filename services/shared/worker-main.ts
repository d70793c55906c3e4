// The thread that runs one generation of one deployment, with its own connections to the cluster.
import { workerData } from 'node:worker_threads';
import type { DeploymentEntry } from '../../packages/client/catalog-entries.js';
import { dialCluster } from '../../packages/client/connection.js';
import type { SinkDatabase } from '../../packages/engine/sink-database.js';
import { clusterIdOf } from '../../packages/grid/backend-identity.js';
import { fetchBundle } from '../../packages/grid/bundles.js';
import { Host } from '../../packages/grid/host.js';
import { definitionsIn } from '../../packages/grid/manifest.js';
import { toMs } from '../../packages/protocol/duration.js';
import type { ReplicaReport } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { startTracing } from '../../packages/runtime/tracing.js';
import { DEFAULT_TIMEOUT } from '../../packages/sdk/racing.js';
import { loadModule } from './load-module.js';
import type { NodeConfig } from './node.js';
import { traceAttempt } from './race-trace.js';
import { answerCalls } from './thread.js';
import { usersStack } from './users-stack.js';

export interface WorkerSetup {
  readonly config: NodeConfig;
  readonly deployment: DeploymentEntry;
}

const { config, deployment } = workerData as WorkerSetup;
const cluster = dialCluster(config.token, { root: config.root, patienceMs: Infinity });
const tracing = await startTracing(config.service, config.id);
let host: Host | undefined;

/** Only a sink's thread loads the PostgreSQL client. Connections are made when they are first used. */
async function openDatabases(timeoutMs: number): Promise<Map<string, SinkDatabase>> {
  if (deployment.kind !== 'sink') return new Map();
  const { PostgresSink } = await import('../db-sink/postgres-sink.js');
  const open = (name: string, url: string): SinkDatabase =>
    new PostgresSink(name, url, clusterIdOf(cluster)!, timeoutMs);
  return new Map(Object.entries(config.databases).map(([name, url]) => [name, open(name, url)]));
}

const methods = {
  /** Gives how long a record may take. */
  async prepare(shards: readonly number[], catalogVersion: number): Promise<number> {
    await cluster.catalog.reach(catalogVersion);
    const module = await loadModule(await fetchBundle(cluster.logs, deployment.bundle));
    const definition = definitionsIn(module).find(({ name }) => name === deployment.name);
    if (definition?.kind !== deployment.kind)
      throw new Error(`Here the module exports no ${deployment.kind} ${deployment.name}.`);
    const timeoutMs = toMs(definition.timeout ?? DEFAULT_TIMEOUT, 'timeout');
    const databases = await openDatabases(timeoutMs);
    host = new Host({
      cluster,
      definition,
      deployment,
      database: (name) => databases.get(name)!,
      onAttempt: tracing && ((shard, event) => traceAttempt(tracing, deployment, config.id, shard, event)),
    });
    await host.prepare(shards);
    return timeoutMs;
  },

  async run(shards: readonly number[], starts: DeploymentEntry['starts'], catalogVersion: number): Promise<void> {
    await cluster.catalog.reach(catalogVersion);
    host!.run(shards, starts);
  },

  report(): { replicas: ReplicaReport[]; problems: string[] } {
    const replicas = (host?.reports() ?? []).map(({ blocked, ...replica }) => ({
      ...replica,
      blocked: blocked && { ...blocked, stack: usersStack(blocked.stack) },
    }));
    return { replicas, problems: cluster.logs.problems };
  },

  async stop(): Promise<void> {
    await host?.stop();
    await tracing?.stop();
  },
};

export type WorkerMethods = typeof methods;
answerCalls(methods);
