import { DeadheatError } from './errors.js';

const NAME = /^[A-Za-z0-9][\w.-]{0,99}$/;

/** For queues, deployments, groups, backends, databases and nodes. */
export function checkName(name: unknown, what: string): asserts name is string {
  if (typeof name === 'string' && NAME.test(name)) return;
  const rule = "Use 1 to 100 letters, digits, '.', '_' and '-', starting with a letter or digit.";
  throw new DeadheatError('INVALID_ARGUMENT', `${JSON.stringify(name)?.slice(0, 120)} can't name a ${what}. ${rule}`);
}

/** For a caller that may not know them all. */
export function withoutKnownNames(message: string): string {
  return message.replace(/ (The \w+ are: |There are no \w+\.$).*/s, '');
}

/** Ends a message about a name that was not found. */
export function knownNames(names: Iterable<string>, plural: string): string {
  const sorted = [...new Set(names)].sort();
  if (sorted.length === 0) return `There are no ${plural}.`;
  return `The ${plural} are: ${sorted.slice(0, 20).join(', ')}${sorted.length > 20 ? ', …' : ''}.`;
}
