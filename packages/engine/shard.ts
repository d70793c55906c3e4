import type { Logs } from '../client/logs.js';
import type { QueueFormat } from '../client/queue-format.js';
import { Bell } from '../protocol/bell.js';
import type { Blocked } from '../protocol/generated/deadheat/v1/grid.js';
import { backoffMs, sleep } from '../protocol/lifetime.js';
import { Attempt } from './attempt.js';
import { blockedBy } from './blocked.js';
import { HoldKeeper } from './hold-keeper.js';
import { Intake } from './intake.js';
import { type Committed, RecordFault, type Target } from './target.js';

const STEP_RECORDS_MAX = 32_768;

export interface ShardPlan {
  /** The shard runs for as long as these logs' lifetime. */
  readonly logs: Logs;
  readonly target: Target;
  readonly inputs: readonly QueueFormat[];
  readonly partition: number;
  readonly generation: number;
  /** By log id, for an input that no step has read yet. */
  readonly starts: Readonly<Record<string, number>>;
  readonly holdName: string;
  readonly hedgeMs: number;
  readonly timeoutMs: number;
  onAttempt?(event: AttemptEvent): void;
}

/** One replica's part in one race. Twins have the same `version`, which is the one that they built on. */
export interface AttemptEvent {
  readonly version: number;
  readonly outcome: 'won' | 'lost' | 'failed';
  readonly records: number;
  /** On `world.elapsed()`. A step that was dropped unsent has no `sentAt`. */
  readonly startedAt: number;
  readonly sentAt: number | undefined;
  readonly endedAt: number;
}

/** One replica of a shard. It never talks to its twins and never waits for them: it only races them to each commit. */
export class Shard {
  won = 0;
  lost = 0;
  blocked: Blocked | undefined;
  committed: Committed | undefined;
  /** Resolves when it has stopped, or a newer generation has taken the shard over. */
  readonly finished: Promise<void>;
  private readonly intakes: Intake[];
  private readonly holds: HoldKeeper;
  private readonly news = new Bell();
  private recordsMax = STEP_RECORDS_MAX;
  private wonVersion = -1;
  private draining = false;

  constructor(private readonly plan: ShardPlan) {
    const { logs, inputs, partition, target, holdName } = plan;
    this.intakes = inputs.map((format) => new Intake(logs, format, partition, this.news));
    this.holds = new HoldKeeper(
      logs,
      holdName,
      this.intakes.map(({ log }) => log),
    );
    logs.lifetime.onEnd(target.changes.listen(this.news.ring));
    this.finished = this.run();
  }

  /** Finishes the step in hand and publishes it. */
  async drain(): Promise<void> {
    this.draining = true;
    this.news.ring();
    await this.finished;
    await this.plan.target.settled();
  }

  private async run(): Promise<void> {
    const { logs, target, generation } = this.plan;
    for (let failures = 0; !logs.lifetime.ended && !this.draining; ) {
      const { version } = target;
      try {
        const committed = this.adopt(await target.committed());
        if (committed.generation > generation) return;
        await this.advance(committed);
      } catch (error) {
        if (logs.lifetime.ended) return;
        failures = this.blocked ? failures + 1 : 1;
        this.blocked = blockedBy(error, failures, this.intakes, this.committed);
        await this.standBy(version, backoffMs(logs.world, failures, 20, 3_000));
        // A twin may have gone past whatever failed here.
        target.doubt?.();
      }
    }
  }

  private adopt(latest: Committed): Committed {
    if (latest.version === this.committed?.version) return this.committed;
    const cursors = { ...latest.cursors };
    for (const { log } of this.intakes) cursors[log.id] ??= { offset: this.plan.starts[log.id] ?? 0 };
    this.committed = { ...latest, cursors };
    this.blocked = undefined;
    this.recordsMax = Math.min(STEP_RECORDS_MAX, 2 * this.recordsMax);
    this.intakes.push(this.intakes.shift()!);
    this.holds.follow(cursors);
    return this.committed;
  }

  private async advance(committed: Committed): Promise<void> {
    const { logs, target, generation, hedgeMs } = this.plan;
    if (target.version !== committed.version) return;
    // New code commits an empty step first, which fences the old code off even where no record arrives.
    if (committed.generation < generation) return this.race(committed, 0);

    for (const intake of this.intakes) intake.moveTo(committed.cursors[intake.log.id]!);
    if (!this.intakes.some((intake) => intake.from(committed.cursors[intake.log.id]!.offset))) {
      if (!this.draining) await this.idle();
      return;
    }
    if (hedgeMs > 0 && this.wonVersion !== committed.version) await this.standBy(committed.version, hedgeMs);
    if (target.version === committed.version && !logs.lifetime.ended) await this.race(committed, this.recordsMax);
  }

  /** A failure that has not come back after a while has passed. */
  private async idle(): Promise<void> {
    const { world, lifetime } = this.plan.logs;
    const { blocked } = this;
    if (blocked) void sleep(world, 1_000, lifetime).then(() => this.blocked === blocked && this.unblock());
    await this.news.wait(lifetime);
  }

  private unblock(): void {
    this.blocked = undefined;
  }

  private async race(committed: Committed, recordsMax: number): Promise<void> {
    const { logs, target, timeoutMs, onAttempt } = this.plan;
    const { world, lifetime } = logs;
    const attempt = new Attempt({ world, lifetime, target, committed, intakes: this.intakes, recordsMax, timeoutMs });
    let outcome: AttemptEvent['outcome'] = 'failed';
    try {
      outcome = (await attempt.run()) ? 'won' : 'lost';
      this[outcome]++;
      if (outcome === 'won') this.wonVersion = committed.version + 1;
    } catch (error) {
      // Commit what comes before the record at fault, or find that record by halving. Only a first record can block.
      const fewer = error instanceof RecordFault ? (error.index ?? attempt.records >>> 1) : 0;
      if (error instanceof RecordFault) this.recordsMax = Math.max(1, fewer);
      if (fewer === 0) throw error;
    } finally {
      const { records, startedAt, sentAt } = attempt;
      onAttempt?.({ version: committed.version, outcome, records, startedAt, sentAt, endedAt: world.elapsed() });
    }
  }

  /** Waits, unless a twin commits first. */
  private async standBy(version: number, forMs: number): Promise<void> {
    const { logs, target } = this.plan;
    const { world, lifetime } = logs;
    const until = world.elapsed() + forMs;
    for (let afterMs = forMs; afterMs > 0.5 && !lifetime.ended && !this.draining; afterMs = until - world.elapsed()) {
      if (target.version !== version) return;
      await this.news.wait(lifetime, { world, afterMs });
    }
  }
}
