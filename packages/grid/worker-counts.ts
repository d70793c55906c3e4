import type { DeploymentEntry } from '../client/catalog-entries.js';
import { hasCode } from '../protocol/errors.js';
import type {
  InvokeRequest,
  InvokeResponse,
  WorkerReport_Method as Method,
  WorkerReport,
} from '../protocol/generated/deadheat/v1/grid.js';
import type { World } from '../protocol/ports.js';

interface Counts {
  restarts: number;
  readonly methods: Map<string, Method>;
}

/** A node's restarts and calls, by the deployment's id. They are kept outside the workers, which come and go. */
export class WorkerCounts {
  private readonly counts = new Map<string, Counts>();

  restarted(deployment: string): void {
    this.of(deployment).restarts++;
  }

  /** Only a method that exists is counted, so that callers can't fill the metrics with names. */
  async timed(
    world: World,
    { deployment, method: name }: InvokeRequest,
    invoke: () => Promise<InvokeResponse>,
  ): Promise<InvokeResponse> {
    const startedAt = world.elapsed();
    const count = (failed: boolean): void => {
      const { methods } = this.of(deployment);
      const { calls = 0, errors = 0, totalMs = 0 } = methods.get(name) ?? {};
      methods.set(name, {
        name,
        calls: calls + 1,
        errors: errors + Number(failed),
        totalMs: totalMs + world.elapsed() - startedAt,
      });
    };
    try {
      const response = await invoke();
      if (!response.absent) count(false);
      return response;
    } catch (error) {
      if (hasCode(error, 'SERVICE_FAILED', 'OUTCOME_UNKNOWN')) count(true);
      throw error;
    }
  }

  /** One for each deployment that has a worker here. It forgets the others. */
  reports(present: readonly DeploymentEntry[]): WorkerReport[] {
    const names = new Map(present.map(({ id, name }) => [id, name]));
    for (const id of this.counts.keys()) if (!names.has(id)) this.counts.delete(id);
    return [...names].map(([id, deployment]) => ({
      deployment,
      restarts: this.of(id).restarts,
      methods: [...this.of(id).methods.values()],
    }));
  }

  private of(deployment: string): Counts {
    if (!this.counts.has(deployment)) this.counts.set(deployment, { restarts: 0, methods: new Map() });
    return this.counts.get(deployment)!;
  }
}
