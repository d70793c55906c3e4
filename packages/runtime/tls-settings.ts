import { DeadheatError } from '../protocol/errors.js';

/** Each is a file's path, which is read again for every new connection, or PEM text. */
export interface TlsOptions {
  /** The authorities to trust, in place of Node's own. By default DEADHEAT_TLS_CA. */
  readonly ca?: string;
  /** A certificate to show, for mutual TLS. By default DEADHEAT_TLS_CERT. */
  readonly cert?: string;
  /** By default DEADHEAT_TLS_KEY. */
  readonly key?: string;
}

/** Plain data, so that a worker thread can be given it. Where it is absent, connections are not encrypted. */
export interface TlsSettings extends TlsOptions {
  /** A service's: the name by which others reach it. */
  readonly name?: string;
  /** A service's: whether the cluster's own token counts only with a certificate that the CA has signed. */
  readonly mutual?: boolean;
}

export function isPem(source: string): boolean {
  return source.includes('-----BEGIN');
}

/** What is given, or else what the environment says, or else `usual`. A certificate and its key come from one place. */
export function tlsOptionsOf(given: TlsOptions = {}, usual: TlsOptions = {}): TlsOptions {
  const { DEADHEAT_TLS_CA, DEADHEAT_TLS_CERT, DEADHEAT_TLS_KEY } = process.env;
  const pair = [given, { cert: DEADHEAT_TLS_CERT, key: DEADHEAT_TLS_KEY }].find((one) => one.cert || one.key) ?? usual;
  // Node's own options take a Buffer, so callers may give one.
  const [ca, cert, key] = [given.ca || DEADHEAT_TLS_CA || usual.ca, pair.cert, pair.key].map(
    (source) => source?.toString() || undefined,
  );
  if (!cert === !key) return { ca, cert, key };
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    `The TLS ${cert ? 'certificate has no key' : 'key has no certificate'}. Give both, as in DEADHEAT_TLS_CERT and DEADHEAT_TLS_KEY.`,
  );
}
