import type { ConnectionOptions } from 'node:tls';
import { DeadheatError } from '../protocol/errors.js';
import { Certificates } from '../runtime/certificates.js';
import { explainTlsFailure } from '../runtime/tls-failures.js';
import { isPostgresUrl } from './url.js';

const MODES = ['disable', 'no-verify', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const SWITCHES: Readonly<Record<string, string>> = {
  true: 'verify-full',
  1: 'verify-full',
  false: 'disable',
  0: 'disable',
};
const OWN = ['ssl', 'sslmode', 'sslrootcert', 'sslcert', 'sslkey', 'uselibpqcompat'];

export interface PostgresAddress {
  readonly connectionString: string;
  /** If it is absent, pg goes by PGSSLMODE. */
  readonly ssl?: false | ConnectionOptions;
}

/**
 * A URL as pg should be given it, with the TLS parameters taken out. Left to itself, pg ignores a misspelt one and goes
 * without TLS, and throws where nothing can catch it if a file is missing for a moment.
 */
export function postgresAddress(url: string): PostgresAddress {
  if (!isPostgresUrl(url))
    throw invalid('needs a URL like postgres://user:password@host:port/database, with the password percent-encoded');
  const [base, query = ''] = url.split(/\?(.*)/s) as [string, string?];
  const parameters = new URLSearchParams(query);
  const stray = [...parameters.keys()].find(
    (name) => /^(ssl|tls)/i.test(name) && ![...OWN, 'sslnegotiation'].includes(name),
  );
  if (stray) throw invalid(`takes sslmode, sslrootcert, sslcert and sslkey, but no ${stray.slice(0, 20)}`);
  const rest = query.split('&').filter((pair) => pair && !OWN.includes(pair.split('=')[0]!));
  const connectionString = rest.length > 0 ? `${base}?${rest.join('&')}` : base;
  const given = (name: string): string | undefined => parameters.getAll(name).at(-1) || undefined;

  const [root, cert, key] = [given('sslrootcert'), given('sslcert'), given('sslkey')];
  const ca = root === 'system' ? undefined : root;
  const mode = given('sslmode') ?? (root || cert || key ? 'verify-full' : (SWITCHES[given('ssl')!] ?? given('ssl')));
  if (mode === undefined) return { connectionString };
  if (!MODES.includes(mode)) throw invalid(`takes as its sslmode one of ${MODES.join(', ')}`);
  if (mode === 'disable') return { connectionString, ssl: false };
  if (!cert !== !key) throw invalid('needs both sslcert and sslkey, or neither');

  const asLibpq = given('uselibpqcompat') === 'true';
  const checksNothing = mode === 'no-verify' || (asLibpq && (mode === 'prefer' || (mode === 'require' && !ca)));
  const anyName = ca !== undefined && (mode === 'verify-ca' || (asLibpq && mode === 'require'));
  const certificates = Certificates.of({ ca, cert, key });
  certificates.latest();
  const ssl: ConnectionOptions = {
    rejectUnauthorized: !checksNothing,
    ...(anyName && { checkServerIdentity: () => undefined }),
    // pg copies these options for each connection, which so gets the files as they are then.
    get secureContext() {
      return certificates.latest().context;
    },
  };
  return { connectionString, ssl };
}

/** What to do about a connection that failed over TLS, if it did. */
export function postgresTlsRemedy(error: unknown): string | undefined {
  const overTls = explainTlsFailure(error, "the URL's sslrootcert");
  if (overTls) return `TLS failed: ${overTls}.`;
  const { message = '' } = Object(error) as Partial<Error>;
  if (message.includes('does not support SSL')) return 'Turn ssl on in PostgreSQL, or take sslmode out of the URL.';
  if (/pg_hba\.conf.*(no encryption|SSL off)/.test(message))
    return 'If the server wants TLS, add sslmode=verify-full to the URL.';
  if (/client certificate|certificate authentication|alert/.test(message))
    return "Give a certificate for this user, from a CA that the server trusts, in the URL's sslcert and sslkey.";
  return undefined;
}

function invalid(rest: string): DeadheatError {
  return new DeadheatError('INVALID_ARGUMENT', `PostgreSQL ${rest}.`);
}
