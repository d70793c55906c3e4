import type { Catalog } from './catalog.js';
import type { DeploymentEntry, InstanceEntry, RolloutEntry } from './catalog-entries.js';

// What the catalog says about deployments.

export function isActive(catalog: Catalog, { phase, paused }: DeploymentEntry): boolean {
  return phase === 'running' && !paused && !catalog.get('switch', 'paused');
}

/** Those of the deployment's own generation. */
export function instancesOf(catalog: Catalog, { id, generation }: DeploymentEntry): InstanceEntry[] {
  return catalog.all('instance').filter((instance) => instance.deployment === id && instance.generation === generation);
}

export function namesIn({ response }: RolloutEntry): string[] {
  return response?.deployments.map(({ name }) => name) ?? [];
}

/** Whether one of its names has been put forward or changed since. */
export function isSuperseded(catalog: Catalog, rollout: RolloutEntry): boolean {
  const later = ({ generation }: { generation: number }): boolean => generation > rollout.generation;
  const changed = [
    ...catalog.all('rollout').filter(later).flatMap(namesIn),
    ...catalog
      .all('deployment')
      .filter(later)
      .map(({ name }) => name),
  ];
  return namesIn(rollout).some((name) => changed.includes(name));
}
