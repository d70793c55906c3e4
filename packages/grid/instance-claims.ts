import type { Catalog } from '../client/catalog.js';
import { type DeploymentEntry, type InstanceEntry, instanceKey } from '../client/catalog-entries.js';
import { isActive } from '../client/deployments.js';
import { instanceCounts, surroundingsOf } from './assignment.js';
import { displacedInstances } from './leftovers.js';

/** Whether the catalog has a place for this instance, in a generation that is current or on its way in. */
export function isAssigned(catalog: Catalog, service: DeploymentEntry, node: string, index: number): boolean {
  const same = ({ id, generation }: DeploymentEntry): boolean => id === service.id && generation === service.generation;
  const live =
    catalog.all('deployment').some((one) => same(one) && isActive(catalog, one)) ||
    catalog.all('rollout').some(({ deployments }) => deployments.some(same));
  return live && index < (instanceCounts(service, surroundingsOf(catalog, service)).get(node) ?? 0);
}

/** Lists an instance under a new epoch, and in the same swap strikes off any that it replaces. So one is current. */
export function claimInstance(
  catalog: Catalog,
  service: DeploymentEntry,
  node: string,
  index: number,
): Promise<InstanceEntry | undefined> {
  const { id, generation, placement } = service;
  const singleton = placement!.total === 1 || placement!.affinity !== undefined;
  return catalog.update((edit) => {
    if (!isAssigned(catalog, service, node, index)) return undefined;
    // A successor that is waiting in a rollout must start again, or it would follow this one with a lower epoch.
    const overtaken = catalog
      .all('instance')
      .filter((one) => singleton && one.deployment === id && one.generation > generation);
    for (const other of [...displacedInstances(catalog), ...overtaken]) edit.delete('instance', instanceKey(other));
    const instance = { deployment: id, generation, node, index, epoch: edit.version, ready: false };
    edit.set('instance', instanceKey(instance), instance);
    return instance;
  });
}

export function isListed(catalog: Catalog, instance: InstanceEntry): boolean {
  return catalog.get('instance', instanceKey(instance))?.epoch === instance.epoch;
}

export function markReady(catalog: Catalog, instance: InstanceEntry): Promise<void> {
  return catalog.update((edit) => {
    if (isListed(catalog, instance)) edit.set('instance', instanceKey(instance), { ...instance, ready: true });
  });
}
