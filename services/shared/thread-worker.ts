import type { DeploymentEntry } from '../../packages/client/catalog-entries.js';
import type { Agent, Worker } from '../../packages/grid/agent.js';
import { INSTANCE_STOP_MS_MAX } from '../../packages/grid/service-instance.js';
import { formatMs } from '../../packages/protocol/duration.js';
import { DeadheatError, hasCode } from '../../packages/protocol/errors.js';
import type { InvokeRequest, InvokeResponse } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import type { Sample } from '../../packages/protocol/generated/deadheat/v1/telemetry.js';
import { sleep } from '../../packages/protocol/lifetime.js';
import { realWorld } from '../../packages/runtime/world.js';
import type { NodeConfig } from './node.js';
import type { AttemptsQuery, FoundAttempts } from './telemetry/recent-attempts.js';
import { Thread } from './thread.js';
import type { WorkerMethods } from './worker-main.js';

const REPORT_MS_MAX = 250;
const STOP_MS_MAX = 3_000;
const WATCH_MS = 1_000;
/** A step may run a few records past their time before it looks at the clock. */
const STUCK_MS_MIN = 10_000;

type Report = Awaited<ReturnType<Worker['report']>>;

/** What a worker may ask of its node. */
export type NodeMethods = { stateOf: Agent['stateOf'] };

export function startWorkerThread(config: NodeConfig, own: NodeMethods): Thread<WorkerMethods> {
  return new Thread('worker-main', config, own);
}

/** A worker thread, with a watchdog for code that never gives its event loop back. */
export class ThreadWorker implements Worker {
  readonly crashed: Promise<never>;
  running = false;
  stopping = false;
  private readonly watchdog = setInterval(() => this.watch(), WATCH_MS);
  private last: Report = { replicas: [], problems: [] };
  private samples: Sample[] = [];
  private asking: Promise<unknown> | undefined;
  private silentMs = 0;
  private idleMs = 0;
  private timeoutMs = 60_000;

  constructor(
    private readonly thread: Thread<WorkerMethods>,
    readonly deployment: DeploymentEntry,
  ) {
    this.crashed = thread.ended;
  }

  async prepare(shards: readonly number[], catalogVersion: number): Promise<void> {
    this.timeoutMs = Math.max(STUCK_MS_MIN, await this.thread.call('prepare', this.deployment, shards, catalogVersion));
  }

  run(shards: readonly number[], starts: DeploymentEntry['starts'], catalogVersion: number): Promise<void> {
    this.running = true;
    return this.thread.call('run', shards, starts, catalogVersion);
  }

  async invoke(request: InvokeRequest): Promise<InvokeResponse> {
    try {
      return await this.thread.call('invoke', request);
    } catch (error) {
      if (!hasCode(error, 'HANDLER_FAILED')) throw error;
      throw new DeadheatError('OUTCOME_UNKNOWN', `Its instance ended during the call: ${error.message}`);
    }
  }

  stateOf(shard: number, key: string, version = 0): Promise<string | null | undefined> {
    return this.thread.call('stateOf', shard, key, version);
  }

  async report(): Promise<Report> {
    await Promise.race([this.ask(), sleep(realWorld, REPORT_MS_MAX)]);
    if (this.silentMs <= 2 * WATCH_MS) return this.last;
    return {
      ...this.last,
      problems: [`${this.deployment.name} has held its thread for ${formatMs(this.silentMs)}.`],
    };
  }

  /** One that is busy gives its last figures. */
  async measure(): Promise<Sample[]> {
    const keep = (samples: Sample[]): unknown => Object.assign(this, { samples });
    await Promise.race([this.thread.call('measure').then(keep, () => {}), sleep(realWorld, REPORT_MS_MAX)]);
    return this.samples;
  }

  attempts(query: AttemptsQuery): Promise<FoundAttempts> {
    return this.thread.call('attempts', query);
  }

  async stop(): Promise<void> {
    this.stopping = true;
    clearInterval(this.watchdog);
    // One that is stuck would only use the time up.
    const patienceMs =
      this.silentMs > 2 * WATCH_MS ? 0 : this.deployment.kind === 'service' ? INSTANCE_STOP_MS_MAX : STOP_MS_MAX;
    await Promise.race([this.thread.call('stop').catch(() => {}), sleep(realWorld, patienceMs)]);
    await this.thread.terminate('It was stopped.');
  }

  private ask(): Promise<unknown> {
    this.asking ??= this.thread.call('report').then(
      (report) => Object.assign(this, { last: report, silentMs: 0, asking: undefined }),
      // `crashed` tells of it.
      () => {},
    );
    return this.asking;
  }

  /** Counts ticks, so that a process that was frozen doesn't blame its worker. */
  private watch(): void {
    const { idleMs } = this.thread;
    const rested = idleMs > this.idleMs;
    this.idleMs = idleMs;
    this.silentMs = rested ? 0 : this.silentMs + WATCH_MS;
    if (this.silentMs > this.timeoutMs + WATCH_MS)
      void this.thread.terminate(`It held its thread for over ${formatMs(this.timeoutMs)}.`);
    else if (!rested) void this.ask();
  }
}
