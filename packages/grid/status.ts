import type { Catalog } from '../client/catalog.js';
import { type DeploymentEntry, holdNameOf, type NodeEntry, partitionLogs } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { instancesOf, isActive, isSuperseded, namesIn } from '../client/deployments.js';
import { readersOf } from '../client/describe-queue.js';
import { holdIn } from '../client/holds.js';
import type { Logs } from '../client/logs.js';
import type { MoveEntry } from '../client/move-entries.js';
import { progressOf } from '../client/moves.js';
import type { DeploymentStatus, MoveStatus, QueueStatus, ShardStatus, Status } from '../client/status.js';
import { isHalt } from '../engine/audit.js';
import { formatMs, MINUTE_MS } from '../protocol/duration.js';
import { messageOf } from '../protocol/errors.js';
import type { Blocked, ReportResponse } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogInfo } from '../protocol/generated/deadheat/v1/log.js';
import { answersBy, offsetOf, type Reports, twinsOf } from './progress.js';

const PATIENCE_MS = 1_000;
const STUCK_AFTER_MS = 10_000;
const RESTORE_SHOWN_MS = 60 * MINUTE_MS;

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
  const restoredMs = cluster.world.now() - (catalog.restoredAt ?? -Infinity);
  if (restoredMs < RESTORE_SHOWN_MS) {
    const advice = 'Queues and deployments are as it has them, so repeat any later change.';
    problems.push(`The catalog's store went back in time ${formatMs(restoredMs)} ago. ${advice}`);
  }

  const sorted = <S extends 'node' | 'queue' | 'deployment'>(section: S) =>
    catalog.names(section).map((name) => catalog.get(section, name)!);
  const [nodes, queues, deployments] = [sorted('node'), sorted('queue'), sorted('deployment')];
  const [reports, infos, moves] = await Promise.all([
    answersBy(nodes, ask),
    answersBy(queues.flatMap(partitionLogs), (log) => logs.call(log, 'describe', {})),
    Promise.all(catalog.all('move').map((move) => moveStatus(logs, move))),
  ]);
  return {
    nodes: nodes.map((node) => ({
      ...node,
      up: reports.get(node.id) !== undefined,
      problems: reports.get(node.id)?.problems ?? [],
    })),
    queues: queues.map((queue): QueueStatus => {
      const partitions = partitionLogs(queue).map(({ id }) => infos.get(id));
      const total = (count: 'records' | 'bytes' | 'end'): number | null => sum(partitions.map((info) => info?.[count]));
      const stuckHolds = partitions
        .flatMap((info, partition) => (info ? readersOf(info).map((reader) => ({ ...reader, partition })) : []))
        .filter(({ holdsBack, idleMs }) => holdsBack && idleMs >= STUCK_AFTER_MS);
      return {
        name: queue.name,
        partitions: partitions.length,
        backends: [...new Set(queue.backends)],
        records: total('records'),
        bytes: total('bytes'),
        end: total('end'),
        stuckHolds,
      };
    }),
    deployments: deployments.map((deployment) => deploymentStatus(cluster, deployment, reports, infos)),
    moves,
    failures: catalog
      .all('rollout')
      .filter((rollout) => rollout.result?.failure && !isSuperseded(catalog, rollout))
      .map((rollout) => ({ names: namesIn(rollout), message: rollout.result!.failure!.message })),
    problems,
  };
}

async function moveStatus(logs: Logs, move: MoveEntry): Promise<MoveStatus> {
  const { kind, name, shard, log, to, calledOff = false } = move;
  const { copiedRecords = null, records = null } = (await progressOf(logs, move).catch(() => undefined)) ?? {};
  return { kind, name, shard, from: log.backend, to, calledOff, copiedRecords, records };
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
  const { name, kind, generation, phase, inputs, outputs, tables = [], deadLetter, replicas } = deployment;
  const shards = deployment.shards.map((_, shard) => shardStatus(catalog, deployment, shard, reports, infos));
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
  const { version = 1, deployedAt } = deployment.history?.at(-1) ?? {};
  return {
    ...{ name, kind, generation, version, deployedAt, phase, paused },
    ...{ inputs, outputs, tables, deadLetter, replicas, shards, instances, workers },
  };
}

/** Only here is the deployment's present name known. */
function withRemedy(blocked: Blocked | undefined, { name }: DeploymentEntry): Blocked | undefined {
  if (!blocked || !isHalt(blocked)) return blocked;
  return {
    ...blocked,
    message: `${blocked.message} To see what was lost and go on, run \`deadheat recover ${name}\`.`,
  };
}

function shardStatus(
  catalog: Catalog,
  deployment: DeploymentEntry,
  shard: number,
  reports: Reports,
  infos: Infos,
): ShardStatus {
  const twins = twinsOf(catalog, deployment, shard, reports);
  const inputs = deployment.inputs.map((queue) => {
    const entry = catalog.get('queue', queue);
    const id = (entry && partitionLogs(entry)[shard]?.id) ?? '';
    const info = infos.get(id);
    // Where no replica answers, its hold is the last that is known of it.
    const offset = offsetOf(twins, id) ?? (info && holdIn(info, holdNameOf(deployment))?.cursor?.offset);
    return { queue, offset, lag: info && offset !== undefined ? Math.max(0, info.end - offset) : undefined };
  });
  const watermarks = twins.flatMap(({ report }) => report?.watermark ?? []);
  return {
    shard,
    store: deployment.shards[shard]!,
    lag: sum(inputs.map(({ lag }) => lag)),
    inputs: inputs.map(({ queue, offset = null }) => ({ queue, offset })),
    ...(deployment.eventTime && { watermark: watermarks.length > 0 ? Math.max(...watermarks) : null }),
    replicas: twins.map(({ node, report }) => {
      const { won = 0, lost = 0, blocked } = report ?? {};
      return { node, up: report !== undefined, won, lost, blocked: withRemedy(blocked, deployment) };
    }),
  };
}
