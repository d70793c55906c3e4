import type { Catalog } from '../client/catalog.js';
import { type DeploymentEntry, partitionLogs, queuesWrittenBy } from '../client/catalog-entries.js';
import { arrivingDeployments } from '../client/deployments.js';
import type { Logs } from '../client/logs.js';
import type { Bell } from '../protocol/bell.js';
import { type ErrorCode, hasCode, rolledBack } from '../protocol/errors.js';
import type { Blocked } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { sleep } from '../protocol/lifetime.js';
import type { OutputCensus } from './output-census.js';
import type { Committed, Target } from './target.js';

/** A shard's own reads and writes fail in these ways only when its stores no longer fit together. */
const HALTS: ErrorCode[] = ['STORE_ROLLED_BACK', 'LOG_NOT_FOUND', 'OFFSET_OUT_OF_RANGE', 'RECORDS_EXPIRED', 'RESYNC'];
/** In the longest wait of an idle shard. Fewer where all the shards together would ask more than CALLS_PER_CHECK. */
const CHECKS_PER_WAIT = 6;
const CALLS_PER_CHECK = 16;

export function isHalt({ code, record, timer }: Blocked): boolean {
  return !record && !timer && HALTS.includes(code as ErrorCode);
}

export interface AuditPlan {
  readonly logs: Logs;
  readonly target: Target;
  readonly deployment: DeploymentEntry;
  readonly catalog: Catalog;
  readonly census: OutputCensus;
  readonly idleMsMax: number;
}

/**
 * Looks for a store that has gone back in time, where the shard's own work would not show it or would show it a step too
 * late. Once there is a sign of one, the shard takes no record and fires no timer until all its stores fit again.
 */
export class Audit {
  /** The shard must run it before its next step. */
  due: boolean;
  private suspicious = false;

  constructor(
    private readonly plan: AuditPlan,
    private readonly inputs: readonly LogRef[],
    private readonly news: Bell,
  ) {
    this.due = plan.deployment.outputs.length > 0;
    if (plan.idleMsMax < Infinity) void this.checkWhileIdle();
  }

  failed(error: unknown): void {
    if (hasCode(error, ...HALTS)) this.due = this.suspicious = true;
  }

  async run({ cursors }: Committed): Promise<void> {
    const { logs, target, deployment } = this.plan;
    if (this.suspicious) {
      await Promise.all([
        ...this.inputs.map((log) => logs.read(log, cursors[log.id], { bytesMax: 1 })),
        ...this.writtenTo.map((log) => target.checkOutput(log)),
      ]);
    } else {
      await this.checkRoutinely(this.partitionsOf(deployment.outputs));
    }
    this.due = this.suspicious = false;
  }

  /** Old code gives way to a newer generation, but a restored catalog has none to take over. */
  async checkSuccessor(generation: number): Promise<void> {
    const { catalog, deployment } = this.plan;
    const isForgotten = (): boolean => {
      const known = [...catalog.all('deployment'), ...arrivingDeployments(catalog)].filter(
        ({ id }) => id === deployment.id,
      );
      return known.length > 0 && known.every((one) => one.generation < generation);
    };
    if (isForgotten()) await catalog.catchUp(this.plan.logs);
    if (isForgotten()) throw rolledBack("the shard's last step is from a deployment that the catalog doesn't know");
  }

  private async checkRoutinely(outputs: readonly LogRef[]): Promise<void> {
    const { target, census } = this.plan;
    const seen = await Promise.all(outputs.map((log) => census.of(log)));
    await Promise.all(outputs.map((log, index) => target.checkOutput(log, seen[index])));
  }

  private get writtenTo(): LogRef[] {
    return this.partitionsOf(queuesWrittenBy(this.plan.deployment));
  }

  private partitionsOf(queues: readonly string[]): LogRef[] {
    return queues.flatMap((name) => this.plan.catalog.get('queue', name) ?? []).flatMap(partitionLogs);
  }

  /** Nothing tells an idle shard that an output or a sink's database has gone back. */
  private async checkWhileIdle(): Promise<void> {
    const { logs, target, deployment, idleMsMax } = this.plan;
    const calls = deployment.shards.length * Math.max(1, this.writtenTo.length);
    const everyMs = (idleMsMax / CHECKS_PER_WAIT) * Math.max(1, calls / CALLS_PER_CHECK);
    while (!logs.lifetime.ended) {
      const { version } = target;
      await sleep(logs.world, everyMs, logs.lifetime);
      if (target.version !== version || version < 0 || this.due || logs.lifetime.ended) continue;
      await this.checkRoutinely(this.writtenTo).catch((error) => this.failed(error));
      target.doubt?.();
      this.news.ring();
    }
  }
}
