import { DeadheatError, messageOf } from './errors.js';
import { LIMITS } from './limits.js';

/** A double holds any 15 digits, unless the exponent is extreme. */
const MAY_BE_INEXACT = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[[\]{}]/g;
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
  return value;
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
