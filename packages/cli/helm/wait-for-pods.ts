import { setTimeout as sleep } from 'node:timers/promises';
import { HttpGateway } from '../../client/gateway-http.js';
import type { NodeStatus } from '../../client/status.js';
import { DeadheatError, hasCode, messageOf } from '../../protocol/errors.js';
import { print } from '../output.js';
import type { Revision, Workload } from './revision.js';

const ASK_EVERY_MS = 500;

/** Some replicas will do for a deployment, so that a lost machine doesn't stand in the way of a rollback. */
export type Needed = 'some' | 'all';

/**
 * Helm runs a hook as soon as it has changed the StatefulSets, while the last revision's pods are still up. Those may
 * lack the backends, databases, environment or release of Deadheat that this revision's modules need.
 */
export async function waitForPods({ workloads, waitSeconds }: Revision, needed: Needed): Promise<void> {
  const gateway = new HttpGateway({});
  const deadline = performance.now() + waitSeconds * 1_000;
  for (let said = ''; ; await sleep(ASK_EVERY_MS)) {
    const obstacles = await gateway.status().then(
      ({ nodes, problems }) => [...problems, ...workloads.flatMap((workload) => obstaclesIn(workload, nodes, needed))],
      // The last revision's gateways may have other TLS settings.
      (error) => (hasCode(error, 'UNAVAILABLE', 'TLS_FAILED') ? [causeOf(error)] : Promise.reject(error)),
    );
    if (obstacles.length === 0) return;
    const text = obstacles.join('; ');
    if (performance.now() > deadline) {
      const remedy = 'Look at the pods with `kubectl describe` and `kubectl logs`, or raise hooks.waitSeconds.';
      throw new DeadheatError('UNAVAILABLE', `Gave up after ${waitSeconds} seconds: ${text}. ${remedy}`);
    }
    if (text !== said) await print(`Waiting: ${text}`);
    said = text;
  }
}

/** The message's first sentence. The rest advises someone at a terminal. */
function causeOf(error: unknown): string {
  return messageOf(error).split('. ')[0]!;
}

export function obstaclesIn(
  { name, replicas, template }: Workload,
  nodes: readonly NodeStatus[],
  needed: Needed,
): string[] {
  const up = nodes.filter((node) => node.up && node.labels.workload === name);
  const old = up.filter(({ labels }) => labels.template !== template);
  if (old.length > 0) return old.map(({ id }) => `${id} is still of another revision`);
  return up.length < (needed === 'all' ? replicas : 1) ? [`${name} has ${up.length} of ${replicas} replicas up`] : [];
}
