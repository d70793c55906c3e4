import { decodeRecords } from '../client/decode-records.js';
import { cursorIn } from '../client/partition-reader.js';
import { formatMs } from '../protocol/duration.js';
import { DeadheatError } from '../protocol/errors.js';
import type { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { Pace } from '../protocol/pace.js';
import type { World } from '../protocol/ports.js';
import type { Intake, Waiting } from './intake.js';
import { type Committed, RecordFault, type Target, type Work } from './target.js';

const CHUNK_RECORDS = 256;
const CHUNK_BYTES = 64 * 1_024;
const CLOCK_EVERY_RECORDS = 16;
/** Between slices the last step's outbox goes out, input comes in, and news of a loss arrives. */
const SLICE_MS = 2;
const STEP_MS_MAX = 40;

export interface AttemptPlan {
  readonly world: World;
  readonly lifetime: Lifetime;
  readonly target: Target;
  readonly committed: Committed;
  /** In the order in which they take turns. */
  readonly intakes: readonly Intake[];
  readonly recordsMax: number;
  readonly timeoutMs: number;
}

/** Feeds whatever has arrived to one try at a step, and races to commit it. */
export class Attempt {
  records = 0;
  /** On `world.elapsed()`. */
  readonly startedAt: number;
  sentAt: number | undefined;
  private readonly work: Work;
  private readonly pace: Pace;
  private readonly cursors: Record<string, Cursor>;
  private outOfTime = false;

  constructor(private readonly plan: AttemptPlan) {
    this.startedAt = plan.world.elapsed();
    this.work = plan.target.begin();
    this.pace = new Pace(plan.world, SLICE_MS, plan.lifetime);
    this.cursors = { ...plan.committed.cursors };
  }

  /** Says whether it won. Nothing is sent once it is known to have lost. */
  async run(): Promise<boolean> {
    let won = false;
    try {
      await this.take();
      // The step replaces the outbox, so that must be published first. What arrives meanwhile still gets in.
      await this.plan.target.settled();
      await this.take();
      if (this.overtaken) return false;
      this.sentAt = this.plan.world.elapsed();
      won = await this.work.commit(this.cursors);
      return won;
    } catch (error) {
      // State moves under a step that has lost, so its failure means nothing.
      if (this.overtaken) return false;
      throw error;
    } finally {
      if (!won) this.work.abandon();
    }
  }

  private get overtaken(): boolean {
    return this.plan.target.version !== this.plan.committed.version;
  }

  private get wantsMore(): boolean {
    return this.records < this.plan.recordsMax && !this.work.full && !this.outOfTime && !this.overtaken;
  }

  /** The inputs take turns by the chunk, so neither a busy nor an idle one holds up the others. */
  private async take(): Promise<void> {
    const deadline = this.plan.world.elapsed() + STEP_MS_MAX;
    for (let found = true; found; ) {
      found = false;
      for (const intake of this.plan.intakes) {
        const waiting = this.wantsMore && intake.from(this.cursors[intake.log.id]!.offset);
        if (!waiting) continue;
        found = true;
        await this.takeChunk(intake, waiting, deadline);
        if (this.pace.spent) await this.pace.breathe();
      }
    }
  }

  private async takeChunk(intake: Intake, waiting: Waiting, deadline: number): Promise<void> {
    const { batch, first } = waiting;
    let stop = Math.min(batch.count, first + CHUNK_RECORDS, first + this.plan.recordsMax - this.records);
    while (stop > first + 1 && batch.bytesBetween(first, stop) > CHUNK_BYTES) stop = (first + stop) >>> 1;
    let index = first;
    try {
      for (const record of decodeRecords(intake.format, intake.partition, waiting, first, stop)) {
        const result = this.work.handle(record);
        if (isPromise(result)) await this.awaitHandler(result);
        index++;
        this.records++;
        const checksClock =
          result !== undefined || this.records < CLOCK_EVERY_RECORDS || index % CLOCK_EVERY_RECORDS === 0;
        if (checksClock) this.outOfTime = this.plan.world.elapsed() >= deadline;
        if (!this.wantsMore) break;
      }
    } catch (error) {
      throw new RecordFault(error, this.records);
    }
    const seen = Math.min(intake.compactedSeen ?? Infinity, this.cursors[intake.log.id]!.compactedSeen ?? Infinity);
    this.cursors[intake.log.id] = cursorIn(waiting, index, seen < Infinity ? seen : undefined);
  }

  /** Stops waiting when a twin commits, so a handler that hangs on one replica costs nothing. */
  private awaitHandler(result: PromiseLike<unknown>): Promise<unknown> {
    const { world, target, lifetime, timeoutMs } = this.plan;
    const cancels: (() => void)[] = [];
    return new Promise((resolve, reject) => {
      result.then(resolve, reject);
      const slow = (): void =>
        reject(new DeadheatError('HANDLER_FAILED', `It took over its timeout of ${formatMs(timeoutMs)}.`));
      cancels.push(
        world.after(timeoutMs, slow),
        lifetime.onEnd(() => reject(new DeadheatError('CANCELLED', 'The shard has stopped.'))),
        target.changes.listen(() => this.overtaken && resolve(undefined)),
      );
    }).finally(() => {
      for (const cancel of cancels) cancel();
    });
  }
}

export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
