import { type DeploymentEntry, type NodeEntry, partitionLogs } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { instancesOf, isActive, isSuperseded, namesIn } from '../client/deployments.js';
import { readersOf } from '../client/describe-queue.js';
import type { DeploymentStatus, QueueStatus, Status } from '../client/status.js';
import { messageOf } from '../protocol/errors.js';
import type { ReportResponse } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogInfo } from '../protocol/generated/deadheat/v1/log.js';
import { nodesOfShard } from './assignment.js';

const PATIENCE_MS = 1_000;
const STUCK_AFTER_MS = 10_000;

type Reports = ReadonlyMap<string, ReportResponse | undefined>;
type Infos = ReadonlyMap<string, LogInfo | undefined>;

/** Asks every node and log at once, and shows what it can when some don't answer. */
export async function gatherStatus(
  cluster: Cluster,
  ask: (node: NodeEntry) => Promise<ReportResponse>,
): Promise<Status> {
  const { catalog } = cluster;
  const logs = cluster.logs.within(cluster.lifetime, PATIENCE_MS);
  const problems: string[] = [];
  await catalog.catchUp(logs).catch((error) => problems.push(`The catalog may be out of date: ${messageOf(error)}`));

  const sorted = <S extends 'node' | 'queue' | 'deployment'>(section: S) =>
    catalog.names(section).map((name) => catalog.get(section, name)!);
  const [nodes, queues, deployments] = [sorted('node'), sorted('queue'), sorted('deployment')];
  const [reports, infos] = await Promise.all([
    answersBy(nodes, ask),
    answersBy(queues.flatMap(partitionLogs), (log) => logs.call(log, 'describe', {})),
  ]);
  return {
    nodes: nodes.map((node) => ({
      ...node,
      up: reports.get(node.id) !== undefined,
      problems: reports.get(node.id)?.problems ?? [],
    })),
    queues: queues.map((queue): QueueStatus => {
      const partitions = partitionLogs(queue).map(({ id }) => infos.get(id));
      const records = sum(partitions.map((info) => info?.records));
      const stuckHolds = partitions
        .flatMap((info, partition) => (info ? readersOf(info).map((reader) => ({ ...reader, partition })) : []))
        .filter(({ holdsBack, idleMs }) => holdsBack && idleMs >= STUCK_AFTER_MS);
      return {
        name: queue.name,
        partitions: partitions.length,
        backends: [...new Set(queue.backends)],
        records,
        stuckHolds,
      };
    }),
    deployments: deployments.map((deployment) => deploymentStatus(cluster, deployment, reports, infos)),
    failures: catalog
      .all('rollout')
      .filter((rollout) => rollout.result?.failure && !isSuperseded(catalog, rollout))
      .map((rollout) => ({ names: namesIn(rollout), message: rollout.result!.failure!.message })),
    problems,
  };
}

async function answersBy<T extends { id: string }, A>(
  all: readonly T[],
  ask: (one: T) => Promise<A>,
): Promise<Map<string, A | undefined>> {
  return new Map(await Promise.all(all.map(async (one) => [one.id, await ask(one).catch(() => undefined)] as const)));
}

/** Unknown if any part is. */
function sum(parts: readonly (number | undefined)[]): number | null {
  return parts.includes(undefined) ? null : parts.reduce<number>((total, part) => total + part!, 0);
}

function deploymentStatus(
  { catalog }: Cluster,
  deployment: DeploymentEntry,
  reports: Reports,
  infos: Infos,
): DeploymentStatus {
  const { name, kind, generation, phase, inputs, outputs } = deployment;
  const inputLogs = inputs.flatMap((input) => catalog.get('queue', input) ?? []).map(partitionLogs);
  const shards = deployment.shards.map((store, shard) => {
    const assigned = isActive(catalog, deployment) ? nodesOfShard(deployment, shard, catalog.all('node')) : [];
    const heard = assigned.map(({ id }) =>
      reports.get(id)?.replicas.find((one) => one.deployment === name && one.shard === shard),
    );
    const lags = inputLogs.map((logs) => {
      const id = logs[shard]?.id ?? '';
      const offsets = heard.flatMap((report) => report?.offsets[id] ?? []);
      return infos.get(id) && offsets.length > 0 ? Math.max(0, infos.get(id)!.end - Math.max(...offsets)) : undefined;
    });
    const replicas = assigned.map(({ id }, index) => {
      const { won = 0, lost = 0, blocked } = heard[index] ?? {};
      return { node: id, up: heard[index] !== undefined, won, lost, blocked };
    });
    return { shard, store, lag: sum(lags), replicas };
  });
  const instances = instancesOf(catalog, deployment).map(({ node, epoch, ready }) => ({
    node,
    epoch,
    // A node that has no stand-in stays listed when it dies.
    ready: ready && reports.get(node) !== undefined,
  }));
  const workers = [...reports].flatMap(([node, report]) =>
    (report?.workers ?? [])
      .filter((worker) => worker.deployment === name)
      .map(({ restarts, methods }) => ({ node, restarts, methods })),
  );
  const paused = phase === 'running' && !isActive(catalog, deployment);
  const version = deployment.history?.at(-1)?.version ?? 1;
  return { name, kind, generation, version, phase, paused, inputs, outputs, shards, instances, workers };
}
