import type { Catalog } from '../../client/catalog.js';
import type { Cluster } from '../../client/cluster.js';
import { DeadheatError } from '../../protocol/errors.js';
import type { Grant } from '../../protocol/grant.js';
import { knownNames } from '../../protocol/names.js';
import { newSecret } from '../../runtime/auth.js';

/** Every process keeps them all in memory. */
export const TOKEN_LIMITS = { tokens: 1_000, secrets: 5, prefixes: 32, prefixLength: 200 } as const;

const TOKEN_NAME = /^[A-Za-z0-9][\w-]{0,63}$/;

export interface StoredSecret {
  readonly hash: string;
  readonly createdAt: number;
  readonly expiresAt?: number;
}

export interface TokenEntry extends Grant {
  /** How long each new secret lasts. Absent for no end. */
  readonly lifeMs?: number;
  /** The current one first, and then those that it is replacing. */
  readonly secrets: readonly StoredSecret[];
}

declare module '../../client/catalog-entries.js' {
  interface CatalogEntries {
    token: TokenEntry;
  }
}

export interface TokenDescription extends Grant {
  /** Those that work, newest first. */
  readonly secrets: readonly Omit<StoredSecret, 'hash'>[];
}

export interface IssuedToken extends TokenDescription {
  /** The secret itself, which is given this once and stored nowhere. */
  readonly token: string;
}

export function isLive({ expiresAt = Infinity }: StoredSecret, now: number): boolean {
  return now < expiresAt;
}

export async function listTokens({ catalog, world }: Cluster): Promise<TokenDescription[]> {
  await catalog.catchUp();
  return catalog.names('token').map((name) => describe(catalog.get('token', name)!, world.now()));
}

export async function createToken(cluster: Cluster, grant: Grant, lifeMs?: number): Promise<IssuedToken> {
  const { catalog } = cluster;
  const { name } = grant;
  if (!TOKEN_NAME.test(name)) {
    const rule = "Use 1 to 64 letters, digits, '_' and '-', starting with a letter or digit.";
    throw new DeadheatError('INVALID_ARGUMENT', `${JSON.stringify(name.slice(0, 120))} can't name a token. ${rule}`);
  }
  if (lifeMs === 0)
    throw new DeadheatError('INVALID_ARGUMENT', 'A token that expires at once is no use. Allow longer.');
  return issue(cluster, name, () => {
    if (catalog.get('token', name)) {
      const remedy = `Give it a new secret with \`deadheat token rotate ${name}\`, or revoke it first.`;
      throw new DeadheatError('TOKEN_EXISTS', `Token ${name} exists already. ${remedy}`);
    }
    if (catalog.all('token').length >= TOKEN_LIMITS.tokens)
      throw new DeadheatError('TOO_LARGE', `A cluster has at most ${TOKEN_LIMITS.tokens} tokens. Revoke one first.`);
    return { ...grant, lifeMs, secrets: [] };
  });
}

/** The earlier secrets work for `overlapMs` more, at most. */
export function rotateToken(cluster: Cluster, name: string, overlapMs: number): Promise<IssuedToken> {
  return issue(cluster, name, (now) => {
    const entry = knownToken(cluster.catalog, name);
    const secrets = entry.secrets
      .map((secret) => ({ ...secret, expiresAt: Math.min(secret.expiresAt ?? Infinity, now + overlapMs) }))
      .filter((secret) => isLive(secret, now));
    if (secrets.length < TOKEN_LIMITS.secrets) return { ...entry, secrets };
    const remedy = `End the earlier ones with \`deadheat token revoke ${name} --old\`.`;
    throw new DeadheatError('TOO_LARGE', `A token has at most ${TOKEN_LIMITS.secrets} secrets at a time. ${remedy}`);
  });
}

/** With `old`, the token stays, and only its current secret works. */
export async function revokeToken({ catalog }: Cluster, name: string, old: boolean): Promise<void> {
  await catalog.catchUp();
  knownToken(catalog, name);
  await catalog.update((edit) => {
    const entry = catalog.get('token', name);
    if (!entry) return;
    if (!old) edit.delete('token', name);
    else if (entry.secrets.length > 1) edit.set('token', name, { ...entry, secrets: entry.secrets.slice(0, 1) });
  });
}

/** Stores the entry that `base` gives, with a new secret in front. */
function issue({ catalog, world }: Cluster, name: string, base: (now: number) => TokenEntry): Promise<IssuedToken> {
  const { secret, hash } = newSecret();
  return catalog.update((edit) => {
    const now = world.now();
    let entry = catalog.get('token', name);
    if (!entry?.secrets.some((one) => one.hash === hash)) {
      const { lifeMs, secrets, ...grant } = base(now);
      entry = { ...grant, lifeMs, secrets: [{ hash, createdAt: now, expiresAt: lifeMs && now + lifeMs }, ...secrets] };
      edit.set('token', name, entry);
    }
    return { ...describe(entry, now), token: secret };
  });
}

function describe({ name, role, prefixes, secrets }: TokenEntry, now: number): TokenDescription {
  const live = secrets.filter((secret) => isLive(secret, now));
  return { name, role, prefixes, secrets: live.map(({ createdAt, expiresAt }) => ({ createdAt, expiresAt })) };
}

function knownToken(catalog: Catalog, name: string): TokenEntry {
  const entry = catalog.get('token', name);
  if (entry) return entry;
  const known = knownNames(catalog.names('token'), 'tokens');
  throw new DeadheatError('NOT_FOUND', `There is no token ${JSON.stringify(name.slice(0, 120))}. ${known}`);
}
