import { resolve } from 'node:path';
import type { MethodDefinition } from '@grpc/grpc-js';
import { MINUTE_MS } from '../protocol/duration.js';
import { DeadheatError, type Failure, fromFailure, hasCode, messageOf } from '../protocol/errors.js';
import { type DeployRequest, type DeployResponse, GridServiceService } from '../protocol/generated/deadheat/v1/grid.js';
import { sleep } from '../protocol/lifetime.js';
import { joinAddress, portOf } from '../runtime/address.js';
import { checkTokenForm } from '../runtime/auth.js';
import { UnaryCaller } from '../runtime/grpc-client.js';
import { realWorld } from '../runtime/world.js';
import { bundleModule } from './bundle.js';
import { findClusterFile, readClusterFile } from './local-cluster-file.js';
import type { Status } from './status.js';

const HTTP_TIMEOUT_MS = 10_000;
const GRID_TIMEOUT_MS = 5 * MINUTE_MS;
const RECONNECT_EVERY_MS = 250;
const RECONNECT_MS_MAX = 20_000;

export interface GatewayOptions {
  /** The gateway's. By default DEADHEAT_URL, or that of the local cluster whose data folder is here. */
  url?: string;
  /** By default DEADHEAT_TOKEN, or that local cluster's. */
  token?: string;
}

/** What a client needs to go to the services directly. */
export interface Directions {
  readonly id: string;
  readonly root: readonly string[];
  readonly grpc: string;
}

/** The calls that only a gateway can answer. */
export class Gateway {
  readonly url: URL;
  readonly token: string;
  readonly caller: UnaryCaller;
  private grpc: string | undefined;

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
    this.token = checkTokenForm(token);
    this.caller = new UnaryCaller(token);
  }

  /** The gateway may know itself by another name than the one that reaches it from here. */
  async directions(timeoutMs?: number): Promise<Directions> {
    const directions = await this.get<Directions>('v1/cluster', 'grpc', timeoutMs);
    return { ...directions, grpc: joinAddress(this.url.hostname, portOf(directions.grpc)) };
  }

  status(): Promise<Status> {
    return this.get<Status>('v1/status', 'nodes');
  }

  /** Its gRPC address, once there is a connection to it. A call that fails without one can't tell that it was never sent. */
  async connect(timeoutMs: number): Promise<string | undefined> {
    try {
      this.grpc ??= (await this.directions(Math.min(timeoutMs, HTTP_TIMEOUT_MS))).grpc;
    } catch (error) {
      if (hasCode(error, 'UNAVAILABLE')) return undefined;
      throw error;
    }
    const address = this.grpc;
    const connected = await this.caller.connected(address, timeoutMs);
    // It may come back on another port.
    this.grpc = connected ? address : undefined;
    return this.grpc;
  }

  async grid<Request, Response>(
    method: MethodDefinition<Request, Response>,
    request: Request,
    timeoutMs = GRID_TIMEOUT_MS,
  ): Promise<Response> {
    this.grpc ??= (await this.directions()).grpc;
    try {
      return await this.caller.call(this.grpc, method, request, timeoutMs);
    } catch (error) {
      if (hasCode(error, 'UNAVAILABLE')) this.grpc = undefined;
      throw hasCode(error, 'DEPLOY_FAILED') ? await this.inFull(error) : error;
    }
  }

  /** If the gateway goes away meanwhile, this asks again until one tells how the same request ended. */
  async deploy(
    path: string,
    { keep = [], staticOrigin = '' }: Partial<Pick<DeployRequest, 'keep' | 'staticOrigin'>> = {},
  ): Promise<DeployResponse> {
    const request = {
      bundle: await bundleModule(path),
      module: resolve(path),
      keep,
      staticOrigin,
      requestId: realWorld.randomId(),
    };
    this.grpc = (await this.directions()).grpc;
    for (let deadline: number | undefined; ; await sleep(realWorld, RECONNECT_EVERY_MS)) {
      try {
        return await this.grid(GridServiceService.deploy, request);
      } catch (error) {
        deadline ??= realWorld.elapsed() + RECONNECT_MS_MAX;
        if (!hasCode(error, 'UNAVAILABLE') || realWorld.elapsed() > deadline) throw error;
      }
    }
  }

  close(): void {
    this.caller.close();
  }

  /** A gRPC status has room for only the start of many nodes' errors, and the cluster's status has them all. */
  private async inFull(error: DeadheatError): Promise<DeadheatError> {
    const status = await this.status().catch(() => undefined);
    const whole = status?.failures.findLast(({ message }) => message.startsWith(error.message));
    return whole ? new DeadheatError(error.code, whole.message) : error;
  }

  /** An answer without `field` comes from some other server. */
  private async get<T>(path: string, field: keyof T, timeoutMs = HTTP_TIMEOUT_MS): Promise<T> {
    let response: Response;
    let body: unknown;
    try {
      const headers = { authorization: `Bearer ${this.token}` };
      response = await fetch(new URL(path, this.url), {
        headers,
        redirect: 'error',
        signal: AbortSignal.timeout(timeoutMs),
      });
      body = await response.json().catch((error) => (error instanceof SyntaxError ? undefined : Promise.reject(error)));
      if (!Object.hasOwn(Object(body), response.ok ? field : 'code'))
        throw new Error(`what listens there gave status ${response.status} and no answer of ours`);
    } catch (error) {
      const cause = messageOf((error as Error).cause ?? error);
      throw new DeadheatError(
        'UNAVAILABLE',
        `No gateway answers at ${this.url.origin}: ${cause}. Start one with \`deadheat up\`, or check DEADHEAT_URL.`,
      );
    }
    if (!response.ok) throw fromFailure(body as Failure);
    return body as T;
  }
}

function parseUrl(url: string): URL {
  const full = `${url.includes('://') ? '' : 'http://'}${url}${url.endsWith('/') ? '' : '/'}`;
  if (URL.canParse(full) && /^https?:/.test(full)) return new URL(full);
  throw new DeadheatError('INVALID_ARGUMENT', "The gateway's URL is not valid. It looks like http://127.0.0.1:7420.");
}
