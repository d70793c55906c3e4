import { queuesOf } from '../../client/catalog-entries.js';
import { LOADS_KEY_PREFIX } from '../../client/named-registers.js';
import { DeadheatError } from '../../protocol/errors.js';
import {
  checkCovers,
  checkMayChangeGroup,
  covers,
  denied,
  type Grant,
  isLimited,
  outside,
} from '../../protocol/grant.js';
import type { Fields } from '../../runtime/auth.js';
import type { Directory } from './directory.js';

// What a call acts on, as a check that the token reaches it.

interface Attempt {
  readonly grant: Grant;
  readonly call: string;
  readonly fields: Fields;
  readonly directory: Directory;
}

export type Scope = (attempt: Attempt) => Promise<void> | void;

/** A request without the field names nothing that a prefix covers. */
function textIn(fields: Fields, field: string): string {
  const value = fields(field);
  return typeof value === 'string' ? value : '';
}

export function named(kind: string, field: string): Scope {
  return ({ grant, fields }) => checkCovers(grant, kind, textIn(fields, field));
}

export function ifGiven(field: string, scope: Scope): Scope {
  return (attempt) => (attempt.fields(field) === undefined ? undefined : scope(attempt));
}

/** A queue's record of its loads belongs with the queue. */
export function checkCoversRegister(grant: Grant, key: string): void {
  if (key.startsWith(LOADS_KEY_PREFIX)) checkCovers(grant, 'queue', key.slice(LOADS_KEY_PREFIX.length));
  else checkCovers(grant, 'register', key);
}

export const REGISTER: Scope = ({ grant, fields }) => checkCoversRegister(grant, textIn(fields, 'key'));

export const GROUP: Scope = ({ grant, fields }) => checkMayChangeGroup(grant, textIn(fields, 'group'));

export const WHOLE_CLUSTER: Scope = ({ grant, call }) => {
  if (!isLimited(grant)) return;
  throw denied(grant, `is limited to prefixes, and ${call} reaches beyond any. Use an admin token without prefixes.`);
};

export const DEPLOYMENT_BY_ID: Scope = async ({ grant, fields, directory }) => {
  if (!isLimited(grant)) return;
  const deployment = await directory.find(({ deployments }) => deployments.get(textIn(fields, 'deployment')));
  if (!deployment) throw new DeadheatError('DEPLOYMENT_NOT_FOUND', 'Nothing is deployed under this id.');
  if (!covers(grant, deployment.name)) throw outside(grant, 'this deployment');
};

/** To stop or rewind a deployment is also to act on its queues, and on the services that are bound to it. */
export const DEPLOYMENT_AND_ITS_TIES: Scope = async ({ grant, fields, directory }) => {
  if (!isLimited(grant)) return;
  const name = textIn(fields, 'name');
  checkCovers(grant, 'deployment', name);
  await directory.catchUp();
  const { catalog } = directory.cluster;
  const deployment = catalog.get('deployment', name);
  if (!deployment) return;
  const bound = catalog.all('deployment').filter(({ placement }) => placement?.affinity?.handler === deployment.id);
  if (![...queuesOf(deployment), ...bound.map((service) => service.name)].every((tie) => covers(grant, tie)))
    throw outside(grant, `a queue or service that ${name} is tied to`);
};
