import type { RolloutEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { Bell } from '../protocol/bell.js';
import type { Failure } from '../protocol/errors.js';
import { type Lifetime, sleep } from '../protocol/lifetime.js';

/** Past this a report goes without those that are still loading, so that a rollout that times out names only them. */
const GATHER_MS_MAX = 5_000;
const RETRY_MS = 500;

interface Report {
  readonly rollout: string;
  readonly name: string;
  readonly failure: Failure | undefined;
}

/**
 * Tells rollouts what a node has loaded. Every thread of every node reads each swap of a rollout's entry, so with a swap
 * for each report, a module's cost would grow with the cube of its deployments.
 */
export class LoadReports {
  private readonly waiting = new Set<Report>();
  private readonly complete = new Bell();

  constructor(private readonly cluster: Cluster) {}

  /** `expected` has the names of all of this node's reports to that rollout. */
  async send(report: Report, expected: readonly string[], lifetime: Lifetime): Promise<void> {
    const { world } = this.cluster;
    this.waiting.add(report);
    const known = { ...this.openRollout(report)?.reports, ...this.waitingFor(report) };
    if (expected.every((name) => known[name])) this.complete.ring();
    else await this.complete.wait(lifetime, { world, afterMs: GATHER_MS_MAX });
    while (this.isWanted(report) && !lifetime.ended)
      await this.record(report).catch(() => sleep(world, RETRY_MS, lifetime));
    this.waiting.delete(report);
  }

  private record(report: Report): Promise<void> {
    return this.cluster.catalog.update((edit) => {
      if (!this.isWanted(report)) return;
      const rollout = this.openRollout(report)!;
      edit.set('rollout', report.rollout, { ...rollout, reports: { ...this.waitingFor(report), ...rollout.reports } });
    });
  }

  private waitingFor({ rollout }: Report): RolloutEntry['reports'] {
    const own = [...this.waiting].filter((one) => one.rollout === rollout);
    return Object.fromEntries(own.map(({ name, failure }) => [name, { failure }]));
  }

  private openRollout({ rollout: id }: Report): RolloutEntry | undefined {
    const rollout = this.cluster.catalog.get('rollout', id);
    return rollout?.result ? undefined : rollout;
  }

  private isWanted(report: Report): boolean {
    const rollout = this.openRollout(report);
    return rollout !== undefined && !rollout.reports[report.name];
  }
}
