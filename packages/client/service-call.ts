import { DAY_MS, formatMs } from '../protocol/duration.js';
import { DeadheatError } from '../protocol/errors.js';
import type { CallRequest, CallResponse } from '../protocol/generated/deadheat/v1/grid.js';
import type { Cluster } from './cluster.js';

const CALL_TIMEOUT_MS = 30_000;
/** A timer that is much longer fires at once. */
const TIMEOUT_MS_MAX = 24 * DAY_MS;
const RETRY_MS = 50;

/** One call to a service, by any route. It is never hedged, and is sent again only if it did not run or is idempotent. */
export class ServiceCall {
  private readonly timeoutMs: number;
  private readonly deadline: number;
  private mayHaveRun = false;

  constructor(
    private readonly cluster: Cluster,
    readonly request: CallRequest,
  ) {
    this.timeoutMs = Math.min(request.timeoutMs || CALL_TIMEOUT_MS, TIMEOUT_MS_MAX);
    this.deadline = cluster.world.elapsed() + this.timeoutMs;
  }

  get leftMs(): number {
    return Math.max(0, Math.ceil(this.deadline - this.cluster.world.elapsed()));
  }

  /** An attempt gives undefined when it has no answer and another may follow. */
  async answer(attempt: () => Promise<CallResponse | undefined>): Promise<CallResponse> {
    const { catalog, world, lifetime } = this.cluster;
    while (this.leftMs > 0) {
      lifetime.throwIfEnded();
      const { version } = catalog;
      const response = await attempt();
      if (response) return response;
      if (catalog.version === version)
        await catalog.changes.wait(lifetime, { world, afterMs: Math.min(this.leftMs, RETRY_MS) });
    }
    throw this.expired();
  }

  /** It was sent, and no answer will come. Throws unless it may be sent again. */
  lost(cause: string): undefined {
    const { service, method, idempotent } = this.request;
    this.mayHaveRun = true;
    if (this.leftMs === 0) throw this.expired();
    if (idempotent) return undefined;
    throw new DeadheatError(
      'OUTCOME_UNKNOWN',
      `${service}.${method} may or may not have run. ${cause}\nMark the call idempotent to have it sent again.`,
    );
  }

  /** UNAVAILABLE promises that the call did not run. */
  private expired(): DeadheatError {
    const { service, method } = this.request;
    const within = `within ${formatMs(this.timeoutMs)}`;
    return this.mayHaveRun
      ? new DeadheatError(
          'DEADLINE_EXCEEDED',
          `${service}.${method} did not answer ${within}, and may still be running.`,
        )
      : new DeadheatError(
          'UNAVAILABLE',
          `No instance of service ${service} took the call ${within}. See why with \`deadheat status\`.`,
        );
  }
}
