import { DeadheatError } from '../protocol/errors.js';
import { knownNames } from '../protocol/names.js';
import { partitionOf } from '../protocol/partition.js';
import { checkText } from '../protocol/text.js';
import type { Catalog } from './catalog.js';
import { type DeploymentEntry, stateLogs } from './catalog-entries.js';
import type { Cluster } from './cluster.js';
import { asText, loadRegister } from './register.js';

// The first character of an entry's key says what kind of state it is. Other letters are free for other kinds.
const KEYED = 'v';
const KEYLESS = 'n';

export function entryKeyOf(key: string | null): string {
  return key === null ? KEYLESS : KEYED + key;
}

export interface StateEntry<State = unknown> {
  readonly shard: number;
  /** Null for the state that a shard's keyless records share. */
  readonly key: string | null;
  readonly state: State;
}

export function knownDeployment(catalog: Catalog, name: string): DeploymentEntry {
  const deployment = catalog.get('deployment', name);
  if (deployment) return deployment;
  const known = knownNames(catalog.names('deployment'), 'deployments');
  throw new DeadheatError(
    'DEPLOYMENT_NOT_FOUND',
    `Nothing is deployed under the name ${JSON.stringify(name)}. ${known}`,
  );
}

/** A handler's committed state, or one key's. Each shard's part is from one step. */
export async function readHandlerState({ catalog, logs }: Cluster, name: string, key?: string): Promise<StateEntry[]> {
  if (key !== undefined) checkText(key, 'The key');
  await catalog.catchUp();
  const deployment = knownDeployment(catalog, name);
  if (deployment.kind !== 'handler')
    throw new DeadheatError('INVALID_ARGUMENT', `${name} is a ${deployment.kind}, and has no state.`);
  const found: StateEntry[] = [];
  for (const [shard, log] of stateLogs(deployment).entries()) {
    if (key !== undefined && partitionOf(key, deployment.shards.length) !== shard) continue;
    for (const [entryKey, text] of (await loadRegister(logs, log, asText)).changes) {
      if (key !== undefined && entryKey !== entryKeyOf(key)) continue;
      found.push({ shard, key: entryKey === KEYLESS ? null : entryKey.slice(KEYED.length), state: JSON.parse(text!) });
    }
  }
  return found;
}
