import { DeadheatError } from '../protocol/errors.js';

export type StoreKind = 'embedded' | 'postgres' | 'etcd';

const ETCD_ENDPOINT = /^([\w.-]+|\[[\da-f:]+\]):\d{1,5}$/i;
const ETCD_URL = /^etcd:\/\/(?<endpoints>[^/?]+)(\/(?<prefix>[\w./-]{0,100}))?(?<keepsHistory>\?compact=off)?$/;
/** An `@` past the host is the sign of a password with a bare `/` or `#`, which would be taken for a host and a path. */
const SPLIT_PASSWORD = /^\w+:\/\/[^/?#]*[/#][^?]*@/;

export interface EtcdAddress {
  readonly endpoints: readonly string[];
  readonly prefix: string;
  readonly compacts: boolean;
}

/** Rejects a malformed URL without quoting it: there is no telling where its password is. */
export function storeKind(url: string): StoreKind {
  if (/^embedded:./.test(url)) return 'embedded';
  if (/^postgres(ql)?:\/\//.test(url) && !SPLIT_PASSWORD.test(url)) return 'postgres';
  if (parseEtcdUrl(url)) return 'etcd';
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    'The store URL is not valid. Use embedded:<folder>, postgres://user:password@host:port/database ' +
      '(with the password percent-encoded) or etcd://host:port[,host:port...][/prefix][?compact=off].',
  );
}

export function parseEtcdUrl(url: string): EtcdAddress | undefined {
  const parts = ETCD_URL.exec(url)?.groups;
  const endpoints = parts?.endpoints?.split(',');
  if (!parts || !endpoints?.every((endpoint) => ETCD_ENDPOINT.test(endpoint))) return undefined;
  return { endpoints, prefix: parts.prefix?.replace(/\/+$/, '') || 'deadheat', compacts: !parts.keepsHistory };
}

/** The URL as it may be shown or logged. */
export function withoutPassword(url: string): string {
  return url.replace(/([?&]\w*password=)[^&]*/gi, '$1***').replace(/^(\w+:\/\/[^:/]*):.*@/s, '$1:***@');
}
