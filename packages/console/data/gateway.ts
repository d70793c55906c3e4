import { type Query, queryString } from './route.js';
import { session, signIn, signOut } from './session.js';

const PATIENCE_MS = 10_000;

export interface Asking {
  readonly signal: AbortSignal;
  readonly query?: Query;
  /** The answer holds users' values, whose numbers must keep every digit. */
  readonly exact?: boolean;
  /** For work that grows with a queue. */
  readonly slow?: boolean;
}

/** Paths are relative, so the console also works under a proxy's prefix. */
export async function get<T>(path: string, { signal, query = {}, exact, slow }: Asking): Promise<T> {
  const { pass } = session.value;
  const response = await send(`v1/${path}${queryString(query)}`, pass ?? '', {
    signal: slow ? signal : AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
  });
  if (response.status === 401 && pass === session.value.pass) signOut(true);
  return JSON.parse(await textOf(response), exact ? keepDigits : undefined);
}

export async function signInWithToken(token: string): Promise<void> {
  const wrong = new Error('That is not a token of this cluster.');
  if (!/^[!-~]+$/.test(token)) throw wrong;
  const response = await send('console/pass', token, { method: 'POST' });
  if (response.status === 401) throw wrong;
  signIn(JSON.parse(await textOf(response)).pass);
}

function send(url: string, bearer: string, init: RequestInit): Promise<Response> {
  return fetch(url, { ...init, cache: 'no-store', headers: { authorization: `Bearer ${bearer}` } }).catch(() => {
    throw new Error('The gateway is not answering. Check that the cluster is running.');
  });
}

async function textOf(response: Response): Promise<string> {
  if (response.ok && response.headers.get('content-type')?.includes('json')) return response.text();
  if (response.ok) throw new Error('This is not JSON, so the console cannot show it.');
  // A proxy's error page is not JSON.
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.message ?? `The gateway answered with status ${response.status}.`);
}

/** A number that JavaScript would print differently stays the text that it was. */
function keepDigits(_key: string, value: unknown, { source }: { source?: string } = {}): unknown {
  return typeof value === 'number' && source && source !== `${value}` ? JSON.rawJSON(source) : value;
}
