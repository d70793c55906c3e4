import { DeadheatError } from './errors.js';

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** Refuses bytes that are not UTF-8, where Buffer's own decoding would replace them. */
export function readUtf8(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new DeadheatError('INVALID_VALUE', 'This is not UTF-8 text. Save or send it as UTF-8.');
  }
}

/** Refuses what UTF-8 can't hold. */
export function checkText(text: unknown, what: string): asserts text is string {
  if (typeof text !== 'string') {
    throw new DeadheatError('INVALID_VALUE', `${what} must be a string, not ${text === null ? 'null' : typeof text}.`);
  }
  if (!text.isWellFormed()) {
    throw new DeadheatError('INVALID_VALUE', `${what} holds half of a surrogate pair, which UTF-8 can't store.`);
  }
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
