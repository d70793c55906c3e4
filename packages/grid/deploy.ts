import type { Catalog } from '../client/catalog.js';
import type { DeploymentEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { isArriving } from '../client/queue-admin.js';
import { fromFailure } from '../protocol/errors.js';
import type { DeployRequest, DeployResponse } from '../protocol/generated/deadheat/v1/grid.js';
import { bundleLog, hashInName, storeBundle } from './bundles.js';
import { refused } from './deployment-plan.js';
import type { Manifest } from './manifest.js';
import { planRollout, type RolloutPlan } from './rollout-plan.js';
import { inTurn, isChanging, waitFor } from './turns.js';

export type DeployOptions = Partial<Omit<DeployRequest, 'bundle'>> & {
  /** The manifest is only a part of its module, so what it leaves out is not dropped. */
  readonly partial?: boolean;
};

/** Records the wish in the catalog and waits for the result. The rollout completes even if this caller dies. */
export async function deploy(
  cluster: Cluster,
  manifest: Manifest,
  bundle: Buffer,
  options: DeployOptions = {},
): Promise<DeployResponse> {
  const { catalog, world } = cluster;
  const id = options.requestId || world.randomId();
  await catalog.catchUp();
  const unchanged = catalog.get('rollout', id) ? undefined : await propose(cluster, id, manifest, bundle, options);
  if (unchanged) return unchanged;
  await waitFor(cluster, 'The deployment', () => catalog.get('rollout', id)?.result !== undefined);
  const { result, response } = catalog.get('rollout', id)!;
  if (result!.failure) throw fromFailure(result!.failure);
  return response!;
}

/** Gives the response if there is nothing to roll out. */
async function propose(
  cluster: Cluster,
  id: string,
  manifest: Manifest,
  bundle: Buffer,
  options: DeployOptions,
): Promise<DeployResponse | undefined> {
  const { catalog, logs } = cluster;
  const { module = '', staticOrigin } = options;
  const stored = await storeBundle(logs, bundle);
  // The stored copy's name begins with the hash, and also marks this deployment's place in a history.
  const origin = staticOrigin ? { name: staticOrigin, hash: stored } : undefined;
  const turn = {
    contended: () => isContended(catalog, manifest, module),
    done: () => catalog.get('rollout', id) !== undefined,
  };
  let unchanged: DeployResponse | undefined;
  let certain = true;
  try {
    await inTurn(cluster, turn, (edit) => {
      unchanged = undefined;
      if (origin && wouldUndoNewer(catalog, manifest, origin)) {
        unchanged = {
          deployments: [],
          createdQueues: [],
          notes: [`${module} was deployed before, so whatever came after it stays.`],
        };
        return;
      }
      if (!options.partial) checkNothingDropped(catalog, manifest, module, options.keep ?? []);
      const plan = planRollout(cluster, manifest, { bundle: stored, generation: edit.version, module });
      const { newQueues, deployments } = plan;
      const response = responseOf(catalog, manifest, plan);
      if (newQueues.length + deployments.length === 0) {
        unchanged = response;
        const [running] = manifest.deployments.map(({ name }) => catalog.get('deployment', name)!.bundle);
        if (origin) edit.set('static', origin.name, running ?? stored);
        return;
      }
      certain = false;
      edit.set('bundle', stored, {});
      edit.set('rollout', id, { generation: edit.version, newQueues, deployments, reports: {}, response, origin });
    });
    certain = true;
    return unchanged;
  } finally {
    // A swap that failed may still commit, and its code must then be there.
    if (certain && !catalog.get('bundle', stored)) await logs.call(bundleLog(stored), 'delete', {});
  }
}

function responseOf(catalog: Catalog, manifest: Manifest, plan: RolloutPlan): DeployResponse {
  const deployments = manifest.deployments.map(({ name, kind }) => {
    const planned = plan.deployments.find((deployment) => deployment.name === name);
    return {
      name,
      kind,
      generation: (planned ?? catalog.get('deployment', name)!).generation,
      changed: planned !== undefined,
    };
  });
  const paused = plan.deployments
    .filter(({ paused }) => paused || catalog.get('switch', 'paused'))
    .map(({ name }) => `${name} stays paused.`);
  return { deployments, createdQueues: plan.newQueues.map(({ name }) => name), notes: [...plan.notes, ...paused] };
}

function isContended(catalog: Catalog, { queues, deployments }: Manifest, module: string): boolean {
  const names = deployments.flatMap(({ name, placement }) => [
    name,
    ...(placement?.affinity ? [placement.affinity.handler] : []),
  ]);
  // What another version of the module is bringing in may be an export that this one drops.
  const sameModule = catalog.all('rollout').some((rollout) => rollout.deployments.some((one) => isFrom(module, one)));
  return (
    sameModule ||
    names.some((name) => isChanging(catalog, name)) ||
    queues.some(({ name }) => isArriving(catalog, name))
  );
}

/** A process that starts with a module must not bring back code that has been replaced or undeployed since. */
function wouldUndoNewer(catalog: Catalog, { deployments }: Manifest, origin: { name: string; hash: string }): boolean {
  const known = deployments.map(({ name }) => catalog.get('deployment', name));
  const isSame = (bundle: string): boolean => hashInName(bundle) === hashInName(origin.hash);
  if (known.every((one) => one?.phase === 'running' && isSame(one.bundle))) return false;
  const last = catalog.get('static', origin.name);
  if (last !== undefined && isSame(last)) return true;
  // It is new to this origin, but may have been deployed by hand since that last started, and then replaced.
  return known.some((one) => {
    const bundles = bundlesOf(one);
    return bundles.slice(bundles.indexOf(last ?? '') + 1).some(isSame);
  });
}

function isFrom(module: string, { history }: DeploymentEntry): boolean {
  return module !== '' && history?.at(-1)?.module === module;
}

/** Oldest first. */
function bundlesOf(deployment: DeploymentEntry | undefined): string[] {
  return deployment?.history?.map(({ bundle }) => bundle) ?? [];
}

/** If a renamed export were taken for a new one, the old and the new would both count every record. */
function checkNothingDropped(
  catalog: Catalog,
  { deployments }: Manifest,
  module: string,
  keep: readonly string[],
): void {
  const names = deployments.map(({ name }) => name);
  // A module that has moved is still known by its exports: what runs a bundle that they have run was exported beside them.
  const hashes = names.flatMap((name) => bundlesOf(catalog.get('deployment', name))).map(hashInName);
  const wasExported = (one: DeploymentEntry): boolean => isFrom(module, one) || hashes.includes(hashInName(one.bundle));
  const dropped = catalog
    .all('deployment')
    .filter((one) => one.phase === 'running' && wasExported(one) && ![...names, ...keep].includes(one.name));
  if (dropped.length === 0) return;
  const { name } = dropped[0]!;
  const added = names.find((one) => !catalog.get('deployment', one)) ?? 'NEW_NAME';
  throw refused(
    [
      `The module no longer exports ${dropped.map((one) => `${one.kind} ${one.name}`).join(', ')}. Say what became of each, and deploy again:`,
      `  renamed, keeping its state and positions:  deadheat rename ${name} ${added}`,
      `  dropped:                                   deadheat undeploy ${name}`,
      `  to go on running as it is:                 add --keep ${name}`,
    ].join('\n'),
  );
}
