import { formatMs } from '../protocol/duration.js';
import { DeadheatError, hasCode, messageOf } from '../protocol/errors.js';
import { type CallRequest, type CallResponse, NodeServiceService } from '../protocol/generated/deadheat/v1/grid.js';
import { Lifetime } from '../protocol/lifetime.js';
import { rendezvous } from '../protocol/partition.js';
import type { UnaryCaller } from '../runtime/grpc-client.js';
import { type DeploymentEntry, type InstanceEntry, instanceKey } from './catalog-entries.js';
import type { Cluster } from './cluster.js';
import { instancesOf, isActive } from './deployments.js';
import { knownDeployment } from './handler-state.js';

export const CALL_TIMEOUT_MS = 30_000;
const CONNECT_MS_MAX = 500;
const RETRY_MS = 50;

/** Calls services' instances directly. A call is never hedged: it moves on only when it is known not to have run. */
export class ServiceCaller {
  private turn = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly caller: UnaryCaller,
  ) {}

  async call(request: CallRequest): Promise<CallResponse> {
    const { catalog, world, lifetime } = this.cluster;
    const timeoutMs = request.timeoutMs || CALL_TIMEOUT_MS;
    const deadline = world.elapsed() + timeoutMs;
    const turn = this.turn++;
    let sent = false;
    for (let left = timeoutMs; left > 0; left = deadline - world.elapsed()) {
      const deployment = await this.callable(request.service);
      const { version } = catalog;
      for (const instance of this.inOrder(deployment, request.stickyKey, turn)) {
        try {
          const response = await this.send(instance, request, deadline);
          if (response) return response;
        } catch (error) {
          if (!hasCode(error, 'OUTCOME_UNKNOWN') || !request.idempotent) throw error;
          sent = true;
        }
      }
      if (catalog.version === version)
        await catalog.changes.wait(lifetime, { world, afterMs: Math.min(left, RETRY_MS) });
      lifetime.throwIfEnded();
    }
    const silence = `No instance of service ${request.service} ${sent ? 'answered' : 'took the call'} within ${formatMs(timeoutMs)}.`;
    throw new DeadheatError(sent ? 'DEADLINE_EXCEEDED' : 'UNAVAILABLE', `${silence} See why with \`deadheat status\`.`);
  }

  private async callable(name: string): Promise<DeploymentEntry> {
    const { catalog } = this.cluster;
    const cached = catalog.get('deployment', name);
    if (cached?.kind === 'service' && isActive(catalog, cached)) return cached;
    await catalog.catchUp();
    const deployment = knownDeployment(catalog, name);
    if (deployment.kind !== 'service')
      throw new DeadheatError('INVALID_ARGUMENT', `${name} is a ${deployment.kind}, and has no methods.`);
    if (isActive(catalog, deployment)) return deployment;
    const remedy =
      deployment.phase === 'running' ? 'paused. Start it with `deadheat resume`.' : 'undeployed. Deploy it again.';
    throw new DeadheatError('NOT_RUNNING', `Service ${name} is ${remedy}`);
  }

  /** A sticky call waits for its own instance, for as long as the catalog lists it. */
  private inOrder(deployment: DeploymentEntry, stickyKey: string, turn: number): InstanceEntry[] {
    const instances = instancesOf(this.cluster.catalog, deployment);
    if (stickyKey)
      return rendezvous(stickyKey, instances, ({ node, index }) => `${node} ${index}`)
        .slice(0, 1)
        .filter(({ ready }) => ready);
    const ready = instances.filter((instance) => instance.ready);
    return ready.map((_, step) => ready[(turn + step) % ready.length]!);
  }

  /** Undefined if the call did not run. */
  private async send(
    instance: InstanceEntry,
    request: CallRequest,
    deadline: number,
  ): Promise<CallResponse | undefined> {
    const { catalog, world, lifetime } = this.cluster;
    const node = catalog.get('node', instance.node);
    const left = (): number => deadline - world.elapsed();
    if (!node || !(await this.caller.connected(node.address, Math.min(left(), CONNECT_MS_MAX))) || left() <= 0)
      return undefined;
    if (!catalog.get('instance', instanceKey(instance))) return undefined;

    // A frozen node never answers, so the wait ends when the node is taken for dead.
    const waiting = new Lifetime(lifetime);
    waiting.onEnd(catalog.changes.listen(() => catalog.get('node', node.id) || waiting.end()));
    const invocation = {
      ...instance,
      catalogVersion: catalog.version,
      method: request.method,
      arguments: request.arguments,
    };
    try {
      const { absent, result } = await this.caller.call(
        node.address,
        NodeServiceService.invoke,
        invocation,
        left(),
        waiting,
      );
      return absent ? undefined : { result };
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
      const call = `${request.service}.${request.method}`;
      if (left() <= 1)
        throw new DeadheatError('DEADLINE_EXCEEDED', `${call} did not answer in time, and may still be running.`);
      const cause = waiting.ended ? `${node.id} has gone silent.` : messageOf(error);
      throw new DeadheatError(
        'OUTCOME_UNKNOWN',
        `${call} may or may not have run: ${cause} Mark the call idempotent to have it sent again.`,
      );
    } finally {
      waiting.end();
    }
  }
}
