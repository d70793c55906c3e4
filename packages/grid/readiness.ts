import type { DeploymentEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { instancesOf, isActive } from '../client/deployments.js';
import { MINUTE_MS } from '../protocol/duration.js';
import type { ReportResponse } from '../protocol/generated/deadheat/v1/grid.js';
import { sleep } from '../protocol/lifetime.js';
import { assignmentOf, surroundingsOf } from './assignment.js';

const LOOK_EVERY_MS = 50;
/** A store that is away would fail its twin too, and must not keep a node from starting. */
const TROUBLE_MS_MAX = 3_000;
const LOADING_MS_MAX = 2 * MINUTE_MS;

type Report = Omit<ReportResponse, 'node'>;

/**
 * Resolves once a node that has joined could do its share alone: its shards have loaded their state, and its services take
 * calls. Until then, restarting its twin would stop the output. Code that fails is not waited for.
 */
export async function untilWorking(cluster: Cluster, node: string, report: () => Promise<Report>): Promise<void> {
  const { catalog, world, lifetime } = cluster;
  const works = (deployment: DeploymentEntry, { replicas, workers }: Report): boolean => {
    const { name, kind } = deployment;
    const share = assignmentOf(deployment, surroundingsOf(catalog, deployment)).get(node) ?? [];
    const started =
      kind === 'service'
        ? instancesOf(catalog, deployment).filter((one) => one.node === node && one.ready)
        : replicas.filter((one) => one.deployment === name && (one.blocked || Object.keys(one.offsets).length > 0));
    return started.length >= share.length || workers.some((one) => one.deployment === name && one.restarts > 0);
  };
  const startedAt = world.elapsed();
  for (let untroubledAt = startedAt; !lifetime.ended; await sleep(world, LOOK_EVERY_MS, lifetime)) {
    const latest = await report();
    const now = world.elapsed();
    if (latest.problems.length === 0) untroubledAt = now;
    if (now - untroubledAt > TROUBLE_MS_MAX || now - startedAt > LOADING_MS_MAX) return;
    if (catalog.all('deployment').every((one) => !isActive(catalog, one) || works(one, latest))) return;
  }
}
