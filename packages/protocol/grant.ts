import { DeadheatError } from './errors.js';

/** Each may do all that those before it may. */
export const ROLES = ['read', 'write', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** What an issued token may do. It never changes: other rights take another token. */
export interface Grant {
  readonly name: string;
  readonly role: Role;
  /** Of the queues, deployments, groups and registers that it reaches. With none, it reaches all. */
  readonly prefixes: readonly string[];
}

export function isLimited({ prefixes }: Grant): boolean {
  return prefixes.length > 0;
}

export function hasRole({ role }: Grant, needed: Role): boolean {
  return ROLES.indexOf(role) >= ROLES.indexOf(needed);
}

/** The cluster's own token has no grant. */
export function mayWrite(grant: Grant | undefined): boolean {
  return !grant || hasRole(grant, 'write');
}

export function covers({ prefixes }: Grant, name: string): boolean {
  return prefixes.length === 0 || prefixes.some((prefix) => name.startsWith(prefix));
}

/** A token's name has no dot, so no group is two tokens' own. */
export function ownsGroup({ name }: Grant, group: string): boolean {
  return group === name || group.startsWith(`${name}.`);
}

export function seesGroup(grant: Grant, group: string): boolean {
  return covers(grant, group) || ownsGroup(grant, group);
}

export function denied({ name }: Grant, predicate: string): DeadheatError {
  return new DeadheatError('PERMISSION_DENIED', `Token ${name} ${predicate}`);
}

/** `what` begins a clause, as in "queue X is outside". */
export function outside(grant: Grant, what: string): DeadheatError {
  const prefixes = grant.prefixes.map((prefix) => JSON.stringify(prefix)).join(' or ');
  return denied(
    grant,
    `is limited to names that start with ${prefixes}, and ${what} is outside that. Use a token that covers it.`,
  );
}

export function checkRole(grant: Grant, needed: Role, action: string): void {
  if (hasRole(grant, needed)) return;
  const remedy = `Get one from \`deadheat token create NAME --role ${needed}\`.`;
  throw denied(grant, `has the role ${grant.role}, and ${action} needs a token with the role ${needed}. ${remedy}`);
}

export function checkCovers(grant: Grant, kind: string, name: string): void {
  if (!covers(grant, name)) throw outside(grant, `${kind} ${JSON.stringify(name.slice(0, 120))}`);
}

/** A group's position decides what its members get, so only its owner or a writer may move it. */
export function checkMayChangeGroup(grant: Grant, group: string): void {
  if (ownsGroup(grant, group) || (hasRole(grant, 'write') && covers(grant, group))) return;
  const own = `Its own groups are ${grant.name} and those that start with "${grant.name}.".`;
  const lacking = hasRole(grant, 'write') ? 'a prefix' : 'the role write, and a prefix';
  throw denied(grant, `needs ${lacking} that covers group ${JSON.stringify(group.slice(0, 120))}. ${own}`);
}
