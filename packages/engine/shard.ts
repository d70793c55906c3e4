import { type DeploymentEntry, holdNameOf } from '../client/catalog-entries.js';
import type { Directive } from '../client/directives.js';
import type { Logs } from '../client/logs.js';
import type { QueueFormat } from '../client/queue-format.js';
import { Bell } from '../protocol/bell.js';
import type { Blocked } from '../protocol/generated/deadheat/v1/grid.js';
import { sleep } from '../protocol/lifetime.js';
import type { RacingOptions } from '../sdk/racing.js';
import { Attempt, type AttemptPlan, type Orders } from './attempt.js';
import { Audit, type AuditPlan } from './audit.js';
import type { Culprit } from './failure/culprit.js';
import { letterFor } from './failure/dead-letter.js';
import { Retries } from './failure/retries.js';
import type { Hedge } from './hedge.js';
import { HoldKeeper } from './hold-keeper.js';
import { Intakes } from './intakes.js';
import { obey } from './obey.js';
import type { AttemptEvent, ShardObserver } from './observer.js';
import { type Committed, progressOf, RecordFault, type Target } from './target.js';

const STEP_RECORDS_MAX = 32_768;

export interface ShardPlan extends AuditPlan {
  /** The shard runs for as long as these logs' lifetime. */
  readonly logs: Logs;
  readonly target: Target;
  readonly deployment: DeploymentEntry;
  readonly partition: number;
  readonly inputs: readonly QueueFormat[];
  readonly deadLetters: QueueFormat | undefined;
  /** By log id, for an input that no step has read yet. */
  readonly starts: Readonly<Record<string, number>>;
  readonly options: RacingOptions;
  readonly hedge: Hedge;
  readonly timeoutMs: number;
  readonly idleMsMax: number;
  readonly concurrency: number;
  readonly usesEventTime: boolean;
  /** Rings when there may be a new directive, or another handler has come or gone. */
  readonly catalogChanges: Bell;
  directives(): readonly Directive[] | undefined;
  readonly observer: ShardObserver | undefined;
}

/** One replica of a shard. It never talks to its twins and never waits for them: it only races them to each commit. */
export class Shard {
  won = 0;
  lost = 0;
  committed: Committed | undefined;
  /** Resolves when it has stopped, or a newer generation has taken the shard over. */
  readonly finished: Promise<void>;
  private readonly intakes: Intakes;
  private readonly holds: HoldKeeper;
  private readonly retries: Retries;
  private readonly attemptPlan: AttemptPlan;
  private readonly audit: Audit;
  private readonly news = new Bell();
  private recordsMax = STEP_RECORDS_MAX;
  private wonVersion = -1;
  /** As the target gave them. A version alone can come again after a restore. */
  private storedCursors: Committed['cursors'] | undefined;
  /** Of the attempt that has just failed. */
  private culprit: Culprit | undefined;
  private draining = false;

  constructor(private readonly plan: ShardPlan) {
    const { logs, target, deployment, partition, catalogChanges } = plan;
    const { world, lifetime } = logs;
    const admit = target.admit?.bind(target);
    const intakes = new Intakes({ ...plan, arrivals: this.news, admit, byTimestamp: plan.usesEventTime });
    this.intakes = intakes;
    const inputLogs = intakes.inputs.map(({ log }) => log);
    this.holds = new HoldKeeper(logs, holdNameOf(deployment), inputLogs);
    this.retries = new Retries(world, plan.options, plan.hedge.longestMs);
    this.audit = new Audit(plan, inputLogs, this.news);
    this.attemptPlan = { ...plan, world, lifetime, intakes, deploymentId: deployment.id, shard: partition };
    lifetime.onEnd(target.changes.listen(this.news.ring));
    lifetime.onEnd(catalogChanges.listen(this.news.ring));
    this.finished = this.run();
  }

  get blocked(): Blocked | undefined {
    return this.retries.blocked;
  }

  /** Finishes the step in hand and publishes it. */
  async drain(): Promise<void> {
    this.draining = true;
    this.news.ring();
    await this.finished;
    const { target } = this.plan;
    await target.settled();
    this.adopt(await target.committed());
    await this.holds.flush();
  }

  private async run(): Promise<void> {
    const { logs, target, deployment } = this.plan;
    while (!logs.lifetime.ended && !this.draining) {
      const { version } = target;
      this.culprit = undefined;
      try {
        const committed = this.adopt(await target.committed());
        if (committed.generation > deployment.generation) await this.audit.checkSuccessor(committed.generation);
        if (committed.generation > deployment.generation) return;
        await this.advance(committed);
      } catch (error) {
        if (logs.lifetime.ended) return;
        this.audit.failed(error);
        await this.standBy(version, this.retries.failed(error, this.culprit, this.committed?.deadLettersInARow ?? 0));
        // A twin may have gone past whatever failed here.
        target.doubt?.();
      }
    }
  }

  private adopt(latest: Committed): Committed {
    if (latest.version === this.committed?.version && latest.cursors === this.storedCursors) return this.committed;
    this.storedCursors = latest.cursors;
    const cursors = { ...latest.cursors };
    for (const { log } of this.intakes.inputs) cursors[log.id] ??= { offset: this.plan.starts[log.id] ?? 0 };
    if (latest.directive !== this.committed?.directive) this.retries.forget();
    this.committed = { ...latest, cursors };
    this.retries.blocked = undefined;
    this.recordsMax = Math.min(STEP_RECORDS_MAX, 2 * this.recordsMax);
    this.intakes.rotate();
    this.holds.follow(cursors);
    return this.committed;
  }

  private async advance(committed: Committed): Promise<void> {
    const { logs, target, deployment, hedge } = this.plan;
    if (target.version !== committed.version) return;
    if (committed.generation < deployment.generation) return this.takeOver(committed);
    const { nextDirective } = this;
    if (nextDirective !== undefined) return this.race(this.obeying(committed, nextDirective));
    if (this.audit.due) return this.audit.run(committed);

    this.intakes.moveTo(committed);
    if (!this.intakes.hasWaiting) {
      const waitMs = (target.dueAt?.(this.intakes.reached) ?? Infinity) - logs.world.now();
      if (waitMs > 0) return this.idle(waitMs);
    }
    const dueSince = logs.world.elapsed();
    const hedgeMs = this.wonVersion === committed.version ? 0 : hedge.waitMs(committed.version);
    if (hedgeMs > 0) await this.standBy(committed.version, hedgeMs);
    if (target.version === committed.version && !logs.lifetime.ended && !this.draining)
      await this.race(this.taking(committed));
    hedge.stepTook(logs.world.elapsed() - dueSince);
  }

  /**
   * New code commits an empty step first, which fences the old code off even where no record arrives. The output stands
   * still meanwhile, so the next step's input is fetched beside it.
   */
  private async takeOver(committed: Committed): Promise<void> {
    if (this.nextDirective === undefined) this.intakes.moveTo(committed);
    await this.race(this.fencing(committed));
  }

  private get nextDirective(): number | undefined {
    return this.plan.directives()?.find(({ number }) => number > (this.committed?.directive ?? 0))?.number;
  }

  private fencing(committed: Committed): Orders {
    return { committed, recordsMax: 0, prepare: () => ({ ...progressOf(committed), deadLettersInARow: undefined }) };
  }

  private obeying(committed: Committed, number: number): Orders {
    const directives = this.plan.directives()!.filter((one) => one.number === number);
    const addressee = { shard: this.plan.partition, inputs: this.intakes.inputs.map(({ log }) => log.id) };
    return {
      committed,
      recordsMax: 0,
      prepare: (work) =>
        directives.reduce((progress, one) => obey(one, progress, addressee, work), progressOf(committed)),
    };
  }

  private taking(committed: Committed): Orders {
    const { deployment, partition, deadLetters } = this.plan;
    const { sentence } = this.retries;
    const condemned = sentence && {
      culprit: sentence.culprit,
      letter: () => letterFor(sentence.culprit, sentence.verdict, deployment, partition, deadLetters!),
    };
    // Only what comes first is retried and given up on, so after a failure, timers and records take turns to be first.
    // While an outage blocks the records, a sweep may be what ends it.
    const { recordsMax } = this;
    const recordsFirst =
      recordsMax < STEP_RECORDS_MAX &&
      committed.version % 2 === 1 &&
      this.intakes.hasWaiting &&
      !this.retries.waitsOutOutage;
    return { committed, recordsMax, recordsFirst, condemned, prepare: () => progressOf(committed) };
  }

  /** A failure that has not come back after a while has passed. */
  private async idle(forMs: number): Promise<void> {
    const { world, lifetime } = this.plan.logs;
    const { blocked } = this;
    if (this.draining) return;
    if (blocked) void sleep(world, 1_000, lifetime).then(() => this.blocked === blocked && this.unblock());
    await this.news.wait(
      lifetime,
      forMs < Infinity ? { world, afterMs: Math.min(forMs, this.plan.idleMsMax) } : undefined,
    );
  }

  private unblock(): void {
    this.retries.blocked = undefined;
  }

  private async race(orders: Orders): Promise<void> {
    const { logs, observer } = this.plan;
    const { version } = orders.committed;
    const attempt = new Attempt(this.attemptPlan, orders);
    const { dispatcher } = attempt;
    let outcome: AttemptEvent['outcome'] = 'failed';
    let failure: unknown;
    try {
      outcome = (await (observer ? observer.during(version, () => attempt.run()) : attempt.run())) ? 'won' : 'lost';
      this[outcome]++;
      if (outcome === 'won') this.wonVersion = version + 1;
      if (outcome === 'won' && dispatcher.deadLetters > 0) this.retries.forget();
    } catch (error) {
      failure = error;
      // Commit what comes before the record at fault, or find that record by halving. Only a first record can block.
      const fewer = error instanceof RecordFault ? (error.index ?? dispatcher.taken >>> 1) : 0;
      if (error instanceof RecordFault) this.recordsMax = Math.max(1, fewer);
      if (fewer > 0) return;
      this.culprit = dispatcher.first;
      throw error;
    } finally {
      const { records, deadLetters } = dispatcher;
      const { emitted, read, startedAt, sentAt } = attempt;
      const retries = this.culprit && failure instanceof RecordFault ? 1 : 0;
      const endedAt = logs.world.elapsed();
      observer?.ended({
        version,
        outcome,
        records,
        emitted,
        deadLetters,
        retries,
        failure,
        read,
        startedAt,
        sentAt,
        endedAt,
      });
    }
  }

  /** Waits, unless a twin commits or a directive comes first. */
  private async standBy(version: number, forMs: number): Promise<void> {
    const { logs, target } = this.plan;
    const { world, lifetime } = logs;
    const until = world.elapsed() + forMs;
    const { nextDirective } = this;
    for (let afterMs = forMs; afterMs > 0.5 && !lifetime.ended && !this.draining; afterMs = until - world.elapsed()) {
      if (target.version !== version || this.nextDirective !== nextDirective) return;
      await this.news.wait(lifetime, { world, afterMs });
    }
  }
}
