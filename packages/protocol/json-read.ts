import { DeadheatError, messageOf } from './errors.js';
import { LIMITS } from './limits.js';

/** A double holds any 15 digits, unless the exponent is extreme. */
const MAY_BE_INEXACT = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const TOKENS = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*|[[\]{}]/g;
/** Matches the end of every field's name, and now and then a place inside a string. */
const NAME_ENDS = /"\s*:/g;
const DIGITS_OF_A_DOUBLE = 17;

/** Parses JSON from outside, and refuses any that JavaScript would silently change. */
export function readJson(text: string, depthMax: number = LIMITS.jsonDepth): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new DeadheatError('INVALID_VALUE', `This is not JSON: ${messageOf(error)}.`);
  }
  if (text.length > 2 * depthMax || MAY_BE_INEXACT.test(text)) checkTokens(text, depthMax);
  if (fieldsIn(value) < (text.match(NAME_ENDS)?.length ?? 0)) checkNames(text);
  return value;
}

function fieldsIn(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const parts = Array.isArray(value) ? value : Object.values(value);
  let count = parts === value ? 0 : parts.length;
  for (const part of parts) count += fieldsIn(part);
  return count;
}

/** JSON.parse keeps only the last of the fields that share a name. */
function checkNames(text: string): void {
  const open: Set<string>[] = [];
  for (const [token, quoted, colon] of text.matchAll(TOKENS)) {
    if (token === '{') open.push(new Set());
    else if (token === '}') open.pop();
    else if (colon) {
      const name: string = JSON.parse(quoted!);
      if (open.at(-1)!.has(name))
        throw new DeadheatError('INVALID_VALUE', `An object has the field ${quoted!.slice(0, 120)} twice. Remove one.`);
      open.at(-1)!.add(name);
    }
  }
}

function checkTokens(text: string, depthMax: number): void {
  let depth = 0;
  for (const [token] of text.matchAll(TOKENS)) {
    if (token === '[' || token === '{') depth++;
    else if (token === ']' || token === '}') depth--;
    else if (token[0] !== '"' && MAY_BE_INEXACT.test(token) && !survives(token)) {
      const change = `The number ${token.slice(0, 40)} would become ${Number(token)} in JavaScript.`;
      throw new DeadheatError('INVALID_VALUE', `${change} Send it as a string.`);
    }
    if (depth > depthMax) {
      throw new DeadheatError('INVALID_VALUE', `This JSON is nested over ${LIMITS.jsonDepth} deep. Flatten it.`);
    }
  }
}

function survives(token: string): boolean {
  const number = Number(token);
  if (!Number.isFinite(number)) return false;
  const digits = significantDigits(token);
  if (digits === significantDigits(String(number))) return true;
  // Many languages print a fraction to 17 digits where fewer would name the same double.
  const longHand = !Number.isInteger(number) && digits.length <= DIGITS_OF_A_DOUBLE;
  return longHand && digits === significantDigits(number.toPrecision(digits.length));
}

function significantDigits(number: string): string {
  const digits = number.replace(/[eE].*|[-.]/g, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return digits.slice(0, end).replace(/^0+/, '');
}
