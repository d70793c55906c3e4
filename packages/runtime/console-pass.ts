import { createHmac, timingSafeEqual } from 'node:crypto';

// A link ends up in terminals and browsers' histories, so it carries a pass and never a token. A pass only lets its holder
// read, and it expires. It is signed with the cluster's token, so any gateway can check it and none has to keep it.

const DAY_MS = 86_400_000;
export const PASS_LIFE_MS = { inLink: DAY_MS, forToken: 30 * DAY_MS } as const;

const PASS = /^Bearer +(([0-9a-z]{1,11})\.[\w-]{22}(?:\.([\w-]{43}))?)$/i;

/** `issuer` is the hash of the issued token that asked for it, whose prefixes and end it shares. */
export function makePass(clusterToken: string, expiresAt: number, issuer?: string): string {
  const expiry = expiresAt.toString(36);
  const suffix = issuer === undefined ? '' : `.${issuer}`;
  const signature = createHmac('sha256', clusterToken).update(`console pass ${expiry}${suffix}`).digest();
  return `${expiry}.${signature.subarray(0, 16).toString('base64url')}${suffix}`;
}

/** Opens the console signed in. Browsers send a fragment to no server. */
export function linkWithPass(gatewayUrl: string, pass: string): string {
  return `${gatewayUrl.replace(/\/+$/, '')}/#pass=${pass}`;
}

export function consoleLink(gatewayUrl: string, clusterToken: string): string {
  return linkWithPass(gatewayUrl, makePass(clusterToken, Date.now() + PASS_LIFE_MS.inLink));
}

/** Gives nothing unless an `authorization` header has a pass that is signed and has not expired. */
export function passIn(header: string | undefined, clusterTokens: readonly string[]): { issuer?: string } | undefined {
  const [, given, expiry, issuer] = PASS.exec(header ?? '') ?? [];
  if (given === undefined) return undefined;
  const expiresAt = Number.parseInt(expiry!, 36);
  const signed = clusterTokens
    .map((token) => makePass(token, expiresAt, issuer))
    .some((expected) => given.length === expected.length && timingSafeEqual(Buffer.from(given), Buffer.from(expected)));
  return signed && Date.now() < expiresAt ? { issuer } : undefined;
}
