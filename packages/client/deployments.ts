import { DeadheatError } from '../protocol/errors.js';
import { knownNames } from '../protocol/names.js';
import type { Catalog } from './catalog.js';
import type { DeploymentEntry, InstanceEntry, RolloutEntry } from './catalog-entries.js';

// What the catalog says about deployments.

export function knownDeployment(catalog: Catalog, name: string): DeploymentEntry {
  const deployment = catalog.get('deployment', name);
  if (deployment) return deployment;
  catalog.checkInView('deployment', name);
  throw noDeployment(catalog, name);
}

export function noDeployment(catalog: Catalog, name: string): DeadheatError {
  const known = knownNames(catalog.names('deployment'), 'deployments');
  return new DeadheatError(
    'DEPLOYMENT_NOT_FOUND',
    `Nothing is deployed under the name ${JSON.stringify(name)}. ${known}`,
  );
}

/** One that is deployed, though it may be paused. */
export function runningDeployment(catalog: Catalog, name: string): DeploymentEntry {
  const deployment = knownDeployment(catalog, name);
  if (deployment.phase === 'running') return deployment;
  throw new DeadheatError('NOT_RUNNING', `${name} is undeployed. Deploy it again.`);
}

export function aKind({ kind }: DeploymentEntry): string {
  return kind === 'effect' ? 'an effect' : `a ${kind}`;
}

export function isActive(catalog: Catalog, { phase, paused }: DeploymentEntry): boolean {
  return phase === 'running' && !paused && !catalog.get('switch', 'paused');
}

/** Those that rollouts have put forward, and that are not yet current. */
export function arrivingDeployments(catalog: Catalog): DeploymentEntry[] {
  return catalog.all('rollout').flatMap(({ deployments }) => deployments);
}

/** The generations that have workers: those that are active, and those on their way in. */
export function liveDeployments(catalog: Catalog): DeploymentEntry[] {
  return [...catalog.all('deployment').filter((one) => isActive(catalog, one)), ...arrivingDeployments(catalog)];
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
