import type { Catalog } from '../client/catalog.js';
import { holdNameOf } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { knownDeployment } from '../client/handler-state.js';
import { isArriving } from '../client/queue-admin.js';
import { MINUTE_MS } from '../protocol/duration.js';
import { DeadheatError, fromFailure } from '../protocol/errors.js';
import type { DeployResponse } from '../protocol/generated/deadheat/v1/grid.js';
import { storeBundle } from './bundles.js';
import type { Manifest } from './manifest.js';
import { planRollout, type RolloutPlan } from './rollout-plan.js';

const WAIT_MS = 2 * MINUTE_MS;

/** Records the wish in the catalog and waits for the result. The rollout completes even if this caller dies. */
export async function deploy(cluster: Cluster, manifest: Manifest, bundle: Buffer): Promise<DeployResponse> {
  const { catalog, world } = cluster;
  const hash = await storeBundle(cluster.logs, bundle);
  const id = world.randomId();
  let plan: RolloutPlan | undefined;
  while (!plan) {
    await waitFor(cluster, 'An earlier change to the same names', () => !isContended(catalog, manifest));
    let proposed: RolloutPlan | undefined;
    plan = await catalog.update((edit) => {
      if (catalog.get('rollout', id)) return proposed;
      if (isContended(catalog, manifest)) return undefined;
      proposed = planRollout(cluster, manifest, hash, edit.version);
      const { newQueues, deployments } = proposed;
      if (newQueues.length + deployments.length === 0) return proposed;
      edit.set('rollout', id, {
        generation: edit.version,
        newQueues,
        deployments,
        reports: {},
      });
      return proposed;
    });
  }
  await waitFor(cluster, 'The deployment', () => !catalog.get('rollout', id) || !!catalog.get('rollout', id)!.result);
  const failure = catalog.get('rollout', id)?.result?.failure;
  if (failure) throw fromFailure(failure);

  const deployments = manifest.deployments.map(({ name, kind }) => {
    const planned = plan.deployments.find((deployment) => deployment.name === name);
    return {
      name,
      kind,
      generation: (planned ?? knownDeployment(catalog, name)).generation,
      changed: planned !== undefined,
    };
  });
  return { deployments, createdQueues: plan.newQueues.map(({ name }) => name), notes: plan.notes };
}

/** Returns once its shards are sealed, their outboxes published and their holds released. */
export async function undeploy(cluster: Cluster, name: string, purge: boolean): Promise<void> {
  const { catalog } = cluster;
  await catalog.catchUp();
  const { id } = knownDeployment(catalog, name);
  for (let asked = false; !asked; ) {
    await waitFor(cluster, `An earlier change to ${name}`, () => !isChanging(catalog, name));
    asked = await catalog.update((edit) => {
      const deployment = catalog.get('deployment', name);
      if (deployment?.id !== id || (deployment.phase === 'stopped' && !purge)) return true;
      if (isChanging(catalog, name)) return false;
      edit.set('deployment', name, { ...deployment, generation: edit.version, phase: purge ? 'purging' : 'stopping' });
      return true;
    });
  }
  await waitFor(cluster, `Undeploying ${name}`, () => !isRetiring(catalog, name) && !catalog.get('chore', id));
}

function isRetiring(catalog: Catalog, name: string): boolean {
  const phase = catalog.get('deployment', name)?.phase;
  return phase === 'stopping' || phase === 'purging';
}

function isChanging(catalog: Catalog, name: string): boolean {
  const arriving = catalog
    .all('rollout')
    .some(({ result, deployments }) => !result && deployments.some((one) => one.name === name));
  const deployment = catalog.get('deployment', name);
  const releasing = catalog
    .all('chore')
    .some((chore) => chore.task === 'release' && deployment && chore.hold === holdNameOf(deployment));
  return arriving || releasing || isRetiring(catalog, name);
}

/** Changes to one name take turns. Others go ahead side by side. */
function isContended(catalog: Catalog, { queues, deployments }: Manifest): boolean {
  return (
    deployments.some(({ name }) => isChanging(catalog, name)) || queues.some(({ name }) => isArriving(catalog, name))
  );
}

async function waitFor({ catalog, world, lifetime }: Cluster, what: string, done: () => boolean): Promise<void> {
  for (const deadline = world.elapsed() + WAIT_MS; !done(); ) {
    lifetime.throwIfEnded();
    const afterMs = deadline - world.elapsed();
    if (afterMs <= 0)
      throw new DeadheatError('UNAVAILABLE', `${what} is still under way. See why with \`deadheat status\`.`);
    await catalog.changes.wait(lifetime, { world, afterMs });
  }
}
