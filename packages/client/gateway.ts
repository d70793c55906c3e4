import { resolve } from 'node:path';
import type { MethodDefinition } from '@grpc/grpc-js';
import { MINUTE_MS } from '../protocol/duration.js';
import { DeadheatError, hasCode } from '../protocol/errors.js';
import { type DeployRequest, type DeployResponse, GridServiceService } from '../protocol/generated/deadheat/v1/grid.js';
import { UnaryCaller } from '../runtime/grpc-client.js';
import { realWorld } from '../runtime/world.js';
import { bundleModule } from './bundle.js';
import { HTTP_TIMEOUT_MS, HttpGateway } from './gateway-http.js';
import { insist } from './insist.js';

export type { Directions, GatewayOptions } from './gateway-http.js';

const GRID_TIMEOUT_MS = 5 * MINUTE_MS;

/** The calls that only a gateway can answer. */
export class Gateway extends HttpGateway {
  readonly caller = new UnaryCaller(this.token, this.tls);
  private grpc: string | undefined;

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
    return insist(realWorld, () => this.grid(GridServiceService.deploy, request));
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
}
