import { unescape as decodePercents } from 'node:querystring';
import { DeadheatError } from '../protocol/errors.js';
import type { TlsOptions } from '../runtime/tls-settings.js';

export type StoreKind = 'embedded' | 'postgres' | 'etcd';

const ETCD_ENDPOINT = /^([\w.-]+|\[[\da-f:]+\]):\d{1,5}$/i;
const ETCD_URL =
  /^etcd(?<secure>s)?:\/\/((?<name>[^:/?#@]+):(?<password>[^/?#]+)@)?(?<endpoints>[^/?@]+)(\/(?<prefix>[\w./-]{0,100}))?(\?(?<query>.+))?$/;
const ETCD_PARAMETER = /^(compact=off|(cacert|cert|key)=.+)$/;
/** An `@` past the host is the sign of a password with a bare `/` or `#`, which would be taken for a host and a path. */
const SPLIT_PASSWORD = /^\w+:\/\/[^/?#]*[/#][^?]*@/;

export interface EtcdUser {
  readonly name: string;
  readonly password: string;
}

export interface EtcdAddress {
  readonly endpoints: readonly string[];
  readonly prefix: string;
  readonly compacts: boolean;
  readonly user?: EtcdUser;
  readonly tls?: TlsOptions;
}

/** Rejects a malformed URL without quoting it: there is no telling where its password is. */
export function storeKind(url: string): StoreKind {
  if (/^embedded:./.test(url)) return 'embedded';
  if (isPostgresUrl(url)) return 'postgres';
  if (parseEtcdUrl(url)) return 'etcd';
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    'The store URL is not valid. Use embedded:<folder>, postgres://user:password@host:port/database ' +
      'or etcd://[user:password@]host:port[,host:port...][/prefix][?compact=off], with the password percent-encoded. ' +
      'For TLS, etcds:// also takes cacert=FILE, and cert=FILE with key=FILE.',
  );
}

export function isPostgresUrl(url: string): boolean {
  return /^postgres(ql)?:\/\//.test(url) && !SPLIT_PASSWORD.test(url);
}

export function parseEtcdUrl(url: string): EtcdAddress | undefined {
  const parts = ETCD_URL.exec(url)?.groups;
  const endpoints = parts?.endpoints?.split(',');
  if (!parts || !endpoints?.every((endpoint) => ETCD_ENDPOINT.test(endpoint))) return undefined;
  const pairs = parts.query?.split('&') ?? [];
  if (!pairs.every((pair) => ETCD_PARAMETER.test(pair))) return undefined;
  const { compact, cacert: ca, cert, key } = Object.fromEntries(new URLSearchParams(parts.query));
  if (!cert !== !key || (!parts.secure && (ca || cert))) return undefined;
  return {
    endpoints,
    prefix: parts.prefix?.replace(/\/+$/, '') || 'deadheat',
    compacts: !compact,
    user: parts.name ? { name: decodePercents(parts.name), password: decodePercents(parts.password!) } : undefined,
    tls: parts.secure ? { ca, cert, key } : undefined,
  };
}

/** The URL as it may be shown or logged. */
export function withoutPassword(url: string): string {
  return url.replace(/([?&]\w*password=)[^&]*/gi, '$1***').replace(/^(\w+:\/\/[^:/]*):.*@/s, '$1:***@');
}
