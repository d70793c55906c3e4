import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { DeadheatError } from '../protocol/errors.js';
import type { Grant } from '../protocol/grant.js';
import { Lifetime } from '../protocol/lifetime.js';
import type { LogHandler } from './exchange.js';
import type { ServerTls } from './tls-server.js';

/** Gives a field of a request by its name. */
export type Fields = (name: string) => unknown;

/** A caller with an issued token. A call is named like `QueueService/Get` or `GET /v1/queues/:queue`. */
export interface Guest {
  readonly grant: Grant;
  /** Of its token's secret. */
  readonly hash: string;
  /** Ends when that is revoked or expires. */
  readonly lifetime: Lifetime;
  /** As much as can be checked before the request is read. */
  checkCall(call: string): void;
  checkRequest(call: string, fields: Fields): Promise<void>;
  /** Both leave out what is beyond its prefixes. */
  shown<Answer>(call: string, answer: Answer): Answer;
  told(error: unknown): unknown;
  guard(handle: LogHandler): LogHandler;
}

const ISSUED_FORM = /^dh_[\w-]{43}$/;

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** It has 256 random bits, so a plain hash of it can't be searched. */
export function newSecret(): { secret: string; hash: string } {
  const secret = `dh_${randomBytes(32).toString('base64url')}`;
  return { secret, hash: digest(secret).toString('base64url') };
}

export function checkTokenForm(token: string): string {
  if (/^[\x21-\x7e]+$/.test(token)) return token;
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    'The token must be printable ASCII without spaces, as it travels in a header.',
  );
}

/** An application's token that is left in the shell must not come to allow everything. */
export function checkClusterToken(token: string, variable = 'DEADHEAT_TOKEN'): string {
  if (!ISSUED_FORM.test(token)) return checkTokenForm(token);
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    `${variable} holds a token from \`deadheat token\`. As the cluster's own it could do everything, whatever its role. ` +
      "Unset it, or set it to the cluster's token.",
  );
}

export function unauthenticated(fault: string): DeadheatError {
  const remedy = "Send `authorization: Bearer TOKEN` with one of the cluster's tokens, or set DEADHEAT_TOKEN.";
  return new DeadheatError('UNAUTHENTICATED', `The token is ${fault}. ${remedy}`);
}

/** Tells who is calling, on each of a service's ports. */
export class Gate {
  /** A service replaces it once it follows the catalog. */
  guestWith = async (_hash: string): Promise<Guest> => {
    throw new DeadheatError('UNAVAILABLE', 'The service is starting. Call again.');
  };
  private readonly digests: readonly Buffer[];

  /** The cluster has two tokens while one takes the other's place. */
  constructor(
    readonly clusterTokens: readonly string[],
    private readonly tls?: ServerTls,
  ) {
    this.digests = clusterTokens.map(digest);
  }

  /** Gives nothing for the cluster's own token, which may do everything and waits for no check. */
  identify(header: unknown, caller: Parameters<ServerTls['refusalOf']>[0]): Promise<Guest> | undefined {
    const token = /^Bearer +(\S+)$/i.exec(String(header))?.[1];
    if (token === undefined) return Promise.reject(unauthenticated('missing'));
    const given = digest(token);
    if (this.digests.some((own) => timingSafeEqual(given, own))) {
      const refusal = this.tls?.refusalOf(caller);
      return refusal && Promise.reject(refusal);
    }
    return ISSUED_FORM.test(token)
      ? this.guestWith(given.toString('base64url'))
      : Promise.reject(unauthenticated('wrong'));
  }
}

/** A lifetime for one call, which also ends with the caller's token. */
export function visitOf(guest: Guest | undefined, serving: Lifetime): Lifetime {
  const lifetime = new Lifetime(serving);
  if (guest) lifetime.onEnd(guest.lifetime.onEnd(() => lifetime.end()));
  return lifetime;
}

/** Does a guest's call if it may make it, and gives what it may see of the outcome. */
export async function asGuest<Answer>(
  guest: Guest,
  call: string,
  fields: Fields,
  perform: () => Promise<Answer>,
): Promise<Answer> {
  try {
    await guest.checkRequest(call, fields);
    return guest.shown(call, await perform());
  } catch (error) {
    throw guest.told(error);
  }
}
