import { once } from 'node:events';
import type { ClientRequest, IncomingMessage, RequestOptions } from 'node:http';
import { json } from 'node:stream/consumers';
import { DeadheatError, type Failure, fromFailure, messageOf } from '../protocol/errors.js';
import { joinAddress, portOf } from '../runtime/address.js';
import { checkTokenForm } from '../runtime/auth.js';
import { explainTlsFailure } from '../runtime/tls-failures.js';
import { type TlsOptions, tlsOptionsOf } from '../runtime/tls-settings.js';
import { findClusterFile, readClusterFile } from './local-cluster-file.js';
import type { Status } from './status.js';

export const HTTP_TIMEOUT_MS = 10_000;

export interface GatewayOptions {
  /** The gateway's. By default DEADHEAT_URL, or that of the local cluster whose data folder is here. */
  url?: string;
  /** By default DEADHEAT_TOKEN, or that local cluster's. */
  token?: string;
  /** For an https URL: a private CA, and a certificate to show. */
  tls?: TlsOptions;
}

/** What a client needs to go to the services directly. */
export interface Directions {
  readonly id: string;
  readonly root: readonly string[];
  readonly grpc: string;
  /** Whether the services speak TLS. */
  readonly tls?: boolean;
}

/** Finds a gateway and asks it over HTTP. It loads neither gRPC nor fetch, which take longer than a short command. */
export class HttpGateway {
  readonly url: URL;
  readonly token: string;
  /** With an https URL, every connection to the cluster has TLS. */
  readonly tls: TlsOptions | undefined;

  constructor(options: GatewayOptions) {
    const { DEADHEAT_URL, DEADHEAT_TOKEN, DEADHEAT_DATA } = process.env;
    const given = { url: options.url || DEADHEAT_URL, token: options.token || DEADHEAT_TOKEN };
    const local =
      given.url && given.token ? undefined : DEADHEAT_DATA ? readClusterFile(DEADHEAT_DATA) : findClusterFile('.');
    const url = given.url || local?.url;
    if (!url)
      throw new DeadheatError(
        'UNAVAILABLE',
        'No cluster was found. Start one here with `deadheat up`, or set DEADHEAT_URL and DEADHEAT_TOKEN.',
      );
    this.url = parseUrl(url);
    // A local cluster's token goes to that cluster alone.
    const isLocal = local && new URL(local.url).origin === this.url.origin.replace('localhost', '127.0.0.1');
    const token = given.token || (isLocal ? local.token : undefined);
    if (!token)
      throw new DeadheatError('UNAUTHENTICATED', `There is no token for ${this.url.origin}. Set DEADHEAT_TOKEN.`);
    // One that was read from a file ends with a newline.
    this.token = checkTokenForm(token.trim());
    if (this.url.protocol === 'https:') this.tls = tlsOptionsOf(options.tls, isLocal ? local.tls : undefined);
    else if (options.tls)
      throw new DeadheatError('INVALID_ARGUMENT', `\`tls\` is given for ${this.url.origin}. Use an https:// URL.`);
  }

  /** The gateway may know itself by another name than the one that reaches it from here. */
  async directions(timeoutMs?: number): Promise<Directions> {
    const directions = await this.request<Directions>('GET', 'v1/cluster', { field: 'grpc', timeoutMs });
    return { ...directions, grpc: joinAddress(this.url.hostname, portOf(directions.grpc)) };
  }

  status(): Promise<Status> {
    return this.request<Status>('GET', 'v1/status', { field: 'nodes' });
  }

  /** An answer without `field` comes from some other server. */
  async request<T>(
    method: string,
    path: string,
    { body, field, timeoutMs = HTTP_TIMEOUT_MS }: { body?: unknown; field?: keyof T; timeoutMs?: number } = {},
  ): Promise<T> {
    const signal = AbortSignal.timeout(timeoutMs);
    const headers = {
      authorization: `Bearer ${this.token}`,
      ...(body !== undefined && { 'content-type': 'application/json' }),
    };
    const request = await this.open(new URL(path, this.url), { method, headers, signal, agent: false });
    let [ok, answer]: [boolean, unknown] = [false, undefined];
    try {
      // A failure after the answer has begun is met in reading its body.
      request.on('error', () => {}).end(JSON.stringify(body));
      const [response] = (await once(request, 'response')) as [IncomingMessage];
      const status = response.statusCode!;
      ok = status >= 200 && status < 300;
      answer = await json(response).catch((error) =>
        error instanceof SyntaxError ? undefined : Promise.reject(error),
      );
      const wanted = ok ? field : 'code';
      if (status !== 204 && (Object(answer) !== answer || (wanted && !Object.hasOwn(answer!, wanted))))
        throw new Error(`what listens there gave status ${status} and no answer of ours`);
    } catch (error) {
      throw this.unreachable(signal.aborted ? signal.reason : error);
    }
    if (!ok) throw fromFailure(answer as Failure);
    return answer as T;
  }

  private async open(url: URL, options: RequestOptions): Promise<ClientRequest> {
    if (!this.tls) return (await import('node:http')).request(url, options);
    const [{ request }, { Certificates }] = await Promise.all([
      import('node:https'),
      import('../runtime/certificates.js'),
    ]);
    return request(url, { ...options, ...Certificates.of(this.tls).latest().pems, rejectUnauthorized: true });
  }

  private unreachable(error: unknown): DeadheatError {
    const { origin } = this.url;
    const overTls = explainTlsFailure(error);
    if (overTls) return new DeadheatError('TLS_FAILED', `${origin} can't be used: ${overTls}.`);
    return new DeadheatError(
      'UNAVAILABLE',
      `No gateway answers at ${origin}: ${messageOf(error)}. Start one with \`deadheat up\`, or check DEADHEAT_URL.`,
    );
  }
}

function parseUrl(url: string): URL {
  const full = `${url.includes('://') ? '' : 'http://'}${url}${url.endsWith('/') ? '' : '/'}`;
  if (URL.canParse(full) && /^https?:/.test(full)) return Object.assign(new URL(full), { username: '', password: '' });
  throw new DeadheatError('INVALID_ARGUMENT', "The gateway's URL is not valid. It looks like http://127.0.0.1:7420.");
}
