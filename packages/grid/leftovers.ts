import type { Catalog } from '../client/catalog.js';
import { type InstanceEntry, instanceKey } from '../client/catalog-entries.js';
import { arrivingDeployments, liveDeployments } from '../client/deployments.js';
import { instanceCounts, surroundingsOf } from './assignment.js';
import { bundleLog } from './bundles.js';

// Entries that nothing refers to any more: code that has left every history, and instances that have lost their place.

function unusedBundles(catalog: Catalog): string[] {
  const versions = [...catalog.all('deployment'), ...arrivingDeployments(catalog)].flatMap((deployment) => [
    deployment,
    ...(deployment.history ?? []),
  ]);
  const used = new Set(versions.map(({ bundle }) => bundle));
  return catalog.names('bundle').filter((name) => !used.has(name));
}

/** Those that their service's assignment no longer has, or whose generation is neither current nor on its way in. */
export function displacedInstances(catalog: Catalog): InstanceEntry[] {
  const instances = catalog.all('instance');
  const services = liveDeployments(catalog).filter(({ id }) => instances.some(({ deployment }) => deployment === id));
  const counts = new Map(
    services.map((one) => [`${one.id} ${one.generation}`, instanceCounts(one, surroundingsOf(catalog, one))]),
  );
  return instances.filter(
    ({ deployment, generation, node, index }) => index >= (counts.get(`${deployment} ${generation}`)?.get(node) ?? 0),
  );
}

export function hasLeftovers(catalog: Catalog): boolean {
  return unusedBundles(catalog).length > 0 || displacedInstances(catalog).length > 0;
}

export function removeLeftovers(catalog: Catalog): Promise<void> {
  return catalog.update((edit) => {
    for (const instance of displacedInstances(catalog)) edit.delete('instance', instanceKey(instance));
    for (const name of unusedBundles(catalog)) {
      edit.delete('bundle', name);
      edit.set('chore', name, { task: 'delete', logs: [bundleLog(name)] });
    }
  });
}
