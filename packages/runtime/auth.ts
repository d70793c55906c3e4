import { createHash, timingSafeEqual } from 'node:crypto';
import { DeadheatError } from '../protocol/errors.js';

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

export function checkTokenForm(token: string): string {
  if (/^[\x21-\x7e]+$/.test(token)) return token;
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    'The token must be printable ASCII without spaces, as it travels in a header.',
  );
}

/** Gives a check of `authorization` headers, which returns the refusal or nothing. */
export function tokenCheck(token: string): (header: unknown) => DeadheatError | undefined {
  const expected = digest(token);
  return (header) => {
    const given = /^Bearer +(\S+)$/i.exec(String(header))?.[1];
    if (given !== undefined && timingSafeEqual(digest(given), expected)) return undefined;
    const remedy = "Send `authorization: Bearer TOKEN` with the cluster's token, or set DEADHEAT_TOKEN.";
    return new DeadheatError('UNAUTHENTICATED', `The token is ${given === undefined ? 'missing' : 'wrong'}. ${remedy}`);
  };
}
