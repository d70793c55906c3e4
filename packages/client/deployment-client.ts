import type { MethodDefinition } from '@grpc/grpc-js';
import {
  type ActivationRequest,
  type DeployResponse,
  GridServiceService as Grid,
  type HistoryResponse,
  type RecoverResponse,
  type RedriveResponse,
  type ResetResponse,
  type SkipResponse,
} from '../protocol/generated/deadheat/v1/grid.js';
import { checkOptions } from '../sdk/options.js';
import { type Named, nameOf } from './client-arguments.js';
import type { Cluster } from './cluster.js';
import type { Connection } from './connection.js';
import type { Gateway } from './gateway.js';
import { insist } from './insist.js';
import { aBoolean, aShard, type ResetOptions, resetRequest } from './reset-request.js';
import { StateClient } from './state-client.js';
import type { Status } from './status.js';

const activationOf = (subject: Named | { all: true }): ActivationRequest =>
  typeof subject === 'object' && 'all' in subject
    ? { name: '', all: subject.all }
    : { name: nameOf(subject), all: false };

/** Adds deployments, which a gateway manages. */
export class DeploymentClient extends StateClient {
  readonly #cluster: Cluster;
  readonly #gateway: Gateway;

  constructor(connection: Connection) {
    super(connection);
    this.#cluster = connection.cluster;
    this.#gateway = connection.gateway;
  }

  /** Bundles a module and deploys all that it exports. If any node can't load it, nothing changes. */
  async deploy(modulePath: string, { keep }: { keep?: string[] } = {}): Promise<DeployResponse> {
    return this.#seen(await this.#gateway.deploy(modulePath, { keep }));
  }

  /**
   * Its state and positions stay for the next deployment of that name, unless they are purged.
   * Gives the services that were bound to it by affinity, which are undeployed too.
   */
  async undeploy(deployment: Named, { purge = false }: { purge?: boolean } = {}): Promise<string[]> {
    return (await this.#seen(await this.#gateway.grid(Grid.undeploy, { name: nameOf(deployment), purge }))).dependents;
  }

  /** Stops it, and keeps its definition, state and holds. Gives the names of what stopped. */
  async pause(subject: Named | { all: true }): Promise<string[]> {
    return (await this.#seen(await this.#gateway.grid(Grid.pause, activationOf(subject)))).changed;
  }

  async resume(subject: Named | { all: true }): Promise<string[]> {
    return (await this.#seen(await this.#gateway.grid(Grid.resume, activationOf(subject)))).changed;
  }

  /** The last ten versions, ending with the current one. */
  async history(deployment: Named): Promise<HistoryResponse['versions']> {
    return (await this.#gateway.grid(Grid.history, { name: nameOf(deployment) })).versions;
  }

  /** Deploys an earlier version's code on the present state. By default that is the one before the current. */
  async rollback(deployment: Named, version = 0): Promise<DeployResponse> {
    return this.#seen(await this.#gateway.grid(Grid.rollback, { name: nameOf(deployment), version }));
  }

  /** It keeps its state and positions, and goes on running. */
  async rename(deployment: Named, newName: string): Promise<void> {
    await this.#seen(await this.#gateway.grid(Grid.rename, { name: nameOf(deployment), newName }));
  }

  /** Passes over the record or timer that blocks each shard, or one shard. Fails with NOT_BLOCKED if none does. */
  async skip(deployment: Named, options: { shard?: number } = {}): Promise<SkipResponse> {
    const name = nameOf(deployment);
    checkOptions(`Skipping in ${name}`, options, { shard: aShard });
    return this.#order(Grid.skip, (requestId) => ({ name, shard: options.shard, requestId }));
  }

  /**
   * Moves a handler, sink or effect to another place in its inputs. Unless it is confirmed, it does nothing and fails with
   * CONFIRMATION_NEEDED, saying what it would repeat or pass over.
   */
  reset(deployment: Named, options: ResetOptions): Promise<ResetResponse> {
    return this.#order(Grid.reset, (requestId) => resetRequest(nameOf(deployment), options, requestId));
  }

  /** Has it handle its dead letters again, out of order. That needs confirmation as a reset does. */
  async redrive(deployment: Named, options: { confirm?: boolean } = {}): Promise<RedriveResponse> {
    const name = nameOf(deployment);
    checkOptions(`Redriving ${name}`, options, { confirm: aBoolean });
    return this.#order(Grid.redrive, (requestId) => ({ name, confirm: options.confirm ?? false, requestId }));
  }

  /**
   * Has its shards go on after a store has gone back in time, and says what was lost or may repeat. That needs confirmation
   * as a reset does. A preview gives the findings and changes nothing.
   */
  async recover(deployment: Named, options: { confirm?: boolean; preview?: boolean } = {}): Promise<RecoverResponse> {
    const name = nameOf(deployment);
    checkOptions(`Recovering ${name}`, options, { confirm: aBoolean, preview: aBoolean });
    const { confirm = false, preview = false } = options;
    return this.#order(Grid.recover, (requestId) => ({ name, confirm, preview, requestId }));
  }

  status(): Promise<Status> {
    return this.#gateway.status();
  }

  /** Takes effect once, however often it has to be sent. */
  async #order<Request, Response>(
    method: MethodDefinition<Request, Response>,
    requestWith: (id: string) => Request,
  ): Promise<Response> {
    const { world } = this.#cluster;
    const request = requestWith(world.randomId());
    return insist(world, () => this.#gateway.grid(method, request));
  }

  /** So that this client's next call goes by the change. */
  async #seen<T>(response: T): Promise<T> {
    await this.#cluster.catalog.catchUp();
    return response;
  }
}
