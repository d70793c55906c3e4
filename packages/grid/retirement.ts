import { type DeploymentEntry, holdNameOf, partitionLogs, stateLogs } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { releaseHold } from '../client/holds.js';
import { StepRegister } from '../engine/step-register.js';
import { hasCode } from '../protocol/errors.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';

/** Finishes an undeploy: seals each shard, which publishes its last outbox, and only then lets its inputs be cleaned. */
export async function retire(cluster: Cluster, deployment: DeploymentEntry): Promise<void> {
  const { catalog, logs } = cluster;
  const { name, id, generation, phase } = deployment;
  const current = (): boolean => {
    const latest = catalog.get('deployment', name);
    return latest?.generation === generation && latest.phase === phase;
  };
  for (const log of stateLogs(deployment)) await seal(cluster, log, generation);

  const inputs = deployment.inputs.flatMap((input) => catalog.get('queue', input) ?? []).flatMap(partitionLogs);
  await Promise.all(
    inputs.map((log) => releaseHold(logs, log, holdNameOf(deployment), () => catalog.catchUp().then(current))),
  );
  await catalog.update((edit) => {
    if (!current()) return;
    if (phase === 'stopping') return edit.set('deployment', name, { ...deployment, phase: 'stopped' });
    edit.delete('deployment', name);
    edit.set('chore', id, { task: 'delete', logs: stateLogs(deployment) });
  });
}

export async function seal(cluster: Cluster, log: LogRef, generation: number): Promise<void> {
  const lifetime = new Lifetime(cluster.lifetime);
  try {
    await new StepRegister(cluster.logs.within(lifetime), log).seal(generation);
  } catch (error) {
    // Someone has purged it meanwhile, and a deleted register takes no more steps either.
    if (!hasCode(error, 'LOG_DELETED')) throw error;
  } finally {
    lifetime.end();
  }
}
