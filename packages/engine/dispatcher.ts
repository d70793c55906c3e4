import { NO_HEADERS } from '../protocol/batch.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { Pace } from '../protocol/pace.js';
import type { World } from '../protocol/ports.js';
import type { Timer } from '../sdk/context.js';
import type { QueueRecord } from '../sdk/queue.js';
import { type Culprit, isSame } from './failure/culprit.js';
import type { Letter } from './failure/dead-letter.js';
import { isPromise, Lanes } from './lanes.js';
import type { ShardObserver } from './observer.js';
import { type Committed, RecordFault, type Target, type Work } from './target.js';

const CLOCK_EVERY_RECORDS = 16;
const BREATHE_EVERY_TIMERS = 256;
const TIMERS_AT_ONCE = 8;
/** Between slices the last step's outbox goes out, input comes in, and news of a loss arrives. */
const SLICE_MS = 2;
const STEP_MS_MAX = 40;

export interface DispatchPlan {
  readonly world: World;
  readonly lifetime: Lifetime;
  readonly target: Target;
  readonly concurrency: number;
  readonly timeoutMs: number;
  readonly observer: ShardObserver | undefined;
}

export interface DispatchOrders {
  readonly committed: Committed;
  /** Timers count too, and so does a sweep. */
  readonly recordsMax: number;
  /** A record or timer to make a dead letter of. */
  readonly condemned?: { readonly culprit: Culprit; letter(): Letter };
}

/** Starts one step's records and timers in an order that keeps each key's, until the step has enough. */
export class Dispatcher {
  /** Counted as `recordsMax` is. */
  taken = 0;
  records = 0;
  deadLetters = 0;
  /** What it took first. A failure is narrowed down until it is that one's. */
  first: Culprit | undefined;
  readonly pace: Pace;
  private readonly lanes: Lanes;
  private readonly timed: boolean;
  private deadline = Infinity;
  private outOfTime = false;

  constructor(
    private readonly plan: DispatchPlan,
    private readonly orders: DispatchOrders,
    private readonly work: Work,
    public deadLettersInARow: number | undefined,
  ) {
    this.pace = new Pace(plan.world, SLICE_MS, plan.lifetime);
    this.lanes = new Lanes(plan.world, plan.concurrency, plan.timeoutMs);
    this.timed = work.schedule?.timed ?? false;
  }

  get overtaken(): boolean {
    return this.plan.target.version !== this.orders.committed.version;
  }

  get room(): number {
    return this.orders.recordsMax - this.taken;
  }

  get wantsMore(): boolean {
    return this.room > 0 && !this.work.full && !this.outOfTime && !this.lanes.fault && !this.overtaken;
  }

  /** Whether a record has to `makeWay` before it starts. */
  get hindered(): boolean {
    return !this.lanes.idle || this.hasDueEventTimer;
  }

  get watermark(): number {
    return this.work.schedule?.timeline.watermark ?? -Infinity;
  }

  startClock(): void {
    this.deadline = this.plan.world.elapsed() + STEP_MS_MAX;
  }

  sweep(): void {
    if (this.room > 0 && this.work.schedule?.sweep()) this.taken++;
  }

  /** Names what is about to be started. */
  meet(culprit: Culprit): void {
    if (this.taken === 0) this.first = culprit;
  }

  /** Makes a dead letter in its place, if it is the one that is condemned. */
  givesUp(culprit: Culprit): boolean {
    const { condemned } = this.orders;
    if (!condemned || this.deadLetters > 0 || !isSame(condemned.culprit, culprit)) return false;
    this.meet(culprit);
    this.work.giveUp(condemned.letter());
    if (!('timer' in culprit)) this.records++;
    this.deadLetters++;
    this.count((this.deadLettersInARow ?? 0) + 1);
    return true;
  }

  /** Of what would have been started next. */
  fail(error: unknown): void {
    this.lanes.fail(new RecordFault(error, this.taken));
  }

  /**
   * Waits until a record of this key can be started or queued, and says whether the step still wants it. The key's event
   * timers that are due go first, so where there are timers it can't queue behind a record that may set one.
   */
  makeWay(key: string | null): boolean | Promise<boolean> {
    // Before a window's record there is mostly a timer or two, and nothing to wait for.
    for (let count = 0; count < TIMERS_AT_ONCE && this.timed && this.lanes.idle && this.wantsMore; count++) {
      const timer = this.work.schedule!.dueTimer('event');
      if (!timer) return true;
      this.takeTimer(timer);
    }
    return this.waitForWay(key);
  }

  start(record: QueueRecord, recordWatermark: number): void {
    const { work, lanes, watermark } = this;
    try {
      if (!lanes.idle && lanes.isBusy(record.key)) this.queue(record, recordWatermark);
      else this.follow(record.key, work.handle(record, watermark, recordWatermark));
    } catch (error) {
      this.fail(error);
    }
    if (record.headers !== NO_HEADERS) this.plan.observer?.took(record);
    this.records++;
    this.count(undefined);
  }

  fire(timer: Timer): void {
    try {
      this.follow(timer.key, this.work.schedule!.fire(timer));
    } catch (error) {
      this.fail(error);
    }
    this.count(undefined);
  }

  /** Gives how many it fired. */
  async fireTimers(time: Timer['time'], countMax = Infinity): Promise<number> {
    const schedule = this.work.schedule!;
    let count = 0;
    while (count < countMax && this.wantsMore) {
      const timer = schedule.dueTimer(time);
      if (!timer) break;
      // What runs for the key may yet clear the timer.
      if (!this.lanes.isFree(timer.key)) {
        await this.taskEnded();
        continue;
      }
      this.takeTimer(timer);
      if (++count % BREATHE_EVERY_TIMERS === 0 && this.pace.spent) await this.breathe();
    }
    return count;
  }

  async breathe(): Promise<void> {
    await this.pace.breathe();
    this.checkClock();
  }

  /** Waits for all that it has started, and throws the earliest failure. */
  async finish(): Promise<void> {
    while (!this.lanes.idle && !this.overtaken) await this.taskEnded();
    if (this.lanes.fault) throw this.lanes.fault;
  }

  close(): void {
    this.lanes.close();
  }

  private get hasDueEventTimer(): boolean {
    return this.timed && this.work.schedule!.dueTimer('event') !== undefined;
  }

  private async waitForWay(key: string | null): Promise<boolean> {
    const { lanes } = this;
    while (this.wantsMore) {
      if (this.hasDueEventTimer) await this.fireTimers('event');
      else if (lanes.isFree(key) || (!this.timed && lanes.canQueue(key))) return true;
      else await this.taskEnded();
    }
    return false;
  }

  private takeTimer(timer: Timer): void {
    this.work.schedule!.take(timer);
    const culprit = { timer };
    this.meet(culprit);
    if (!this.givesUp(culprit)) this.fire(timer);
  }

  private queue(record: QueueRecord, recordWatermark: number): void {
    const { work, watermark, taken: index } = this;
    this.lanes.queue(record.key, { index, run: () => work.handle(record, watermark, recordWatermark) });
  }

  private follow(key: string | null, result: unknown): void {
    if (isPromise(result)) this.lanes.follow(key, this.taken, result);
  }

  private count(deadLettersInARow: number | undefined): void {
    this.deadLettersInARow = deadLettersInARow;
    if (++this.taken < CLOCK_EVERY_RECORDS || this.taken % CLOCK_EVERY_RECORDS === 0) this.checkClock();
  }

  private checkClock(): void {
    this.outOfTime = this.plan.world.elapsed() >= this.deadline;
  }

  /** Stops waiting when a twin commits, so a handler that hangs on one replica costs nothing. */
  private async taskEnded(): Promise<void> {
    const { target, lifetime } = this.plan;
    const stopListening = target.changes.listen(this.lanes.progress.ring);
    await this.lanes.progress.wait(lifetime);
    stopListening();
    lifetime.throwIfEnded();
    this.checkClock();
  }
}
