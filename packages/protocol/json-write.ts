import { DeadheatError } from './errors.js';
import { LIMITS } from './limits.js';

const REMEDIES: Record<string, string> = {
  bigint: 'Store it as a string.',
  Date: 'Store its getTime() or toISOString().',
  Map: 'Use a plain object.',
  Set: 'Use an array.',
};

class Unfit {
  path = '';
  constructor(
    readonly found: string,
    readonly remedy: string = 'Use plain objects, arrays, strings, finite numbers, booleans and null.',
  ) {}
}

/**
 * JSON text that parses back to the same value. Whatever JSON.stringify would change is refused.
 * An envelope around users' values starts at a depth below 0, so that it doesn't count against them.
 */
export function writeJson(value: unknown, name = 'value', depth = 0): string {
  try {
    return holdsNegativeZero(value, depth) ? writeWithNegativeZero(value) : JSON.stringify(value);
  } catch (error) {
    if (!(error instanceof Unfit)) throw error;
    const place = `${name}${error.path}`.slice(0, 120);
    throw new DeadheatError('INVALID_VALUE', `${place} is ${error.found}, which JSON can't hold. ${error.remedy}`);
  }
}

/** Also throws on anything unfit, since one walk is cheaper than two. */
function holdsNegativeZero(value: unknown, depth: number): boolean {
  if (typeof value === 'number') {
    if (!Number.isFinite(value)) throw new Unfit(String(value));
    return value === 0 && 1 / value < 0;
  }
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return false;
  if (value === undefined) throw new Unfit('undefined');
  if (typeof value !== 'object') throw new Unfit(`a ${typeof value}`, REMEDIES[typeof value]);
  if (depth >= LIMITS.jsonDepth) throw new Unfit(`circular, or nested over ${LIMITS.jsonDepth} deep`, 'Flatten it.');

  const array = Array.isArray(value);
  if (!array && !isPlain(value)) {
    const kind = value.constructor?.name ?? 'class instance';
    throw new Unfit(`a ${kind}`, REMEDIES[kind]);
  }
  let found = false;
  let at: string | number = 0;
  try {
    if (array) {
      for (at = 0; at < value.length; at++) found = holdsNegativeZero(value[at], depth + 1) || found;
    } else {
      for (at in value) {
        const field = (value as Record<string, unknown>)[at];
        // A field that is left out reads as undefined again.
        if (field !== undefined) found = holdsNegativeZero(field, depth + 1) || found;
      }
    }
  } catch (error) {
    if (error instanceof Unfit) error.path = (array ? `[${at}]` : `.${at}`) + error.path;
    throw error;
  }
  return found;
}

/** True of another realm's plain objects too. */
function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

function writeWithNegativeZero(value: unknown): string {
  if (Object.is(value, -0)) return '-0';
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(writeWithNegativeZero).join()}]`;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${writeWithNegativeZero(field)}`).join()}}`;
}
