import {
  type DeploymentEntry,
  holdNameOf,
  partitionLogs,
  type RolloutEntry,
  stateLogs,
} from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { isSuperseded } from '../client/deployments.js';
import { takeHold } from '../client/holds.js';
import { createPartitions } from '../client/queue-admin.js';
import { DAY_MS, formatMs, MINUTE_MS } from '../protocol/duration.js';
import type { Failure } from '../protocol/errors.js';
import { REGISTER_POLICY } from '../protocol/policy.js';
import { assignmentOf, reportKey, surroundingsOf } from './assignment.js';

const LOAD_MS_MAX = MINUTE_MS;
const RESULT_KEPT_MS = 10 * MINUTE_MS;
/** So that `status` can show it, unless a later try replaces it. */
const FAILURE_KEPT_MS = DAY_MS;

/**
 * Takes a rollout one step further, if it can go further. Anyone may: the first to record a result decides it.
 * `watchedMs` is how long the caller has known of it, since the deployer's clock and the caller's may disagree.
 */
export async function advanceRollout(cluster: Cluster, id: string, watchedMs: number): Promise<void> {
  const { catalog } = cluster;
  const rollout = catalog.get('rollout', id)!;
  if (rollout.result) {
    const expired =
      watchedMs > (rollout.result.failure && !isSuperseded(catalog, rollout) ? FAILURE_KEPT_MS : RESULT_KEPT_MS);
    if (expired) await catalog.update((edit) => catalog.get('rollout', id) && edit.delete('rollout', id));
    return;
  }
  if (!rollout.accepted && !verdictOn(cluster, rollout, watchedMs)) return;
  await catalog.update((edit) => {
    const latest = catalog.get('rollout', id);
    if (!latest || latest.result || latest.accepted) return;
    // The caller's catalog may have been behind, and lacked reports.
    const verdict = verdictOn(cluster, latest, watchedMs);
    if (verdict) edit.set('rollout', id, verdict.failure ? concluded(latest, verdict) : { ...latest, accepted: true });
  });
  if (catalog.get('rollout', id)?.accepted && !catalog.get('rollout', id)!.result) await activate(cluster, id, rollout);
}

function verdictOn({ catalog }: Cluster, rollout: RolloutEntry, watchedMs: number): RolloutEntry['result'] {
  const failure = (message: string): { failure: Failure } => ({ failure: { code: 'DEPLOY_FAILED', message } });
  const missing = rollout.deployments.flatMap((deployment) => {
    const nodes = [...assignmentOf(deployment, surroundingsOf(catalog, deployment)).keys()];
    // Its nodes have gone since it was put forward, and code that nobody has tried must not replace code that works.
    if (nodes.length === 0) return `${deployment.kind} ${deployment.name}: no node can run it.`;
    return nodes
      .map((node) => reportKey(node, deployment))
      .filter((key) => !rollout.reports[key])
      .map((key) => `${key}: it did not load within ${formatMs(LOAD_MS_MAX)}.`);
  });
  if (missing.length > 0 && watchedMs < LOAD_MS_MAX) return undefined;
  const errors = [
    ...Object.entries(rollout.reports).flatMap(([key, report]) =>
      report.failure ? [`${key}: ${report.failure.message}`] : [],
    ),
    ...missing,
  ];
  return errors.length > 0 ? failure(`Nothing was deployed.\n${errors.join('\n')}`) : {};
}

/** Logs and holds are made only once the rollout can no longer fail, so one that fails leaves nothing behind. */
async function activate(cluster: Cluster, id: string, rollout: RolloutEntry): Promise<void> {
  const { catalog, logs } = cluster;
  const pending = (): boolean => catalog.get('rollout', id) !== undefined && !catalog.get('rollout', id)!.result;
  await Promise.all([
    ...rollout.newQueues.map((queue) => createPartitions(logs, queue)),
    ...rollout.deployments.flatMap(stateLogs).map((log) => logs.call(log, 'create', REGISTER_POLICY)),
  ]);
  const stillPending = (): Promise<boolean> => catalog.catchUp().then(pending);
  const deployments = await Promise.all(
    rollout.deployments.map((one) => holdInputs(cluster, rollout, one, stillPending)),
  );
  await catalog.update((edit) => {
    if (!pending()) return;
    for (const queue of rollout.newQueues) edit.set('queue', queue.name, queue);
    for (const deployment of deployments) {
      const dropped = catalog
        .get('deployment', deployment.name)
        ?.inputs.filter((input) => !deployment.inputs.includes(input));
      const held = (dropped ?? []).flatMap((input) => catalog.get('queue', input) ?? []).flatMap(partitionLogs);
      if (held.length > 0)
        edit.set('chore', `${id}.${deployment.name}`, { task: 'release', logs: held, hold: holdNameOf(deployment) });
      edit.set('deployment', deployment.name, deployment);
    }
    if (rollout.origin) edit.set('static', rollout.origin.name, rollout.origin.hash);
    edit.set('rollout', id, concluded(rollout, {}));
  });
}

async function holdInputs(
  cluster: Cluster,
  rollout: RolloutEntry,
  deployment: DeploymentEntry,
  wanted: () => Promise<boolean>,
): Promise<DeploymentEntry> {
  const queues = deployment.inputs.map(
    (name) => rollout.newQueues.find((queue) => queue.name === name) ?? cluster.knownQueue(name),
  );
  const starts = { ...deployment.starts };
  await Promise.all(
    queues.flatMap(partitionLogs).map(async (log) => {
      // One that has read this log before may be anywhere in it. Its shard will move the hold up.
      const from = log.id in starts ? 'earliest' : deployment.startFrom;
      const hold = await takeHold(cluster.logs, log, holdNameOf(deployment), from, wanted);
      starts[log.id] ??= hold?.cursor?.offset ?? 0;
    }),
  );
  return { ...deployment, starts };
}

function concluded(rollout: RolloutEntry, result: RolloutEntry['result']): RolloutEntry {
  return { ...rollout, newQueues: [], deployments: [], reports: {}, result };
}
