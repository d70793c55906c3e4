import type { Bell } from '../protocol/bell.js';
import { hasCode } from '../protocol/errors.js';
import type { Cursor, Hold, LogInfo } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime, sleep } from '../protocol/lifetime.js';
import { holdIn } from './holds.js';
import { FOLLOW_WAIT_MS, type Logs } from './logs.js';
import type { OpenedPage, PartitionReader } from './partition-reader.js';

const COMMIT_EVERY_MS = 100;

/** A partition that a group's member has: it reads a page ahead, and commits behind the consumer. */
export class Claim {
  /** Whether the consumer has had all that the partition held when it was claimed. */
  drained = false;
  /** A seek or another member has moved the group's position, so the partition must be claimed afresh. */
  outdated = false;
  readonly partition: number;
  private readonly reading: Lifetime;
  private ready: Promise<OpenedPage> | undefined;
  private firstEnd: number | undefined;
  private done: Cursor;
  private committedOffset: number;
  private committing = false;

  constructor(
    private readonly logs: Logs,
    /** At the hold's cursor. */
    private readonly reader: PartitionReader,
    readonly hold: Hold,
    private readonly follow: boolean,
    private readonly arrivals: Bell,
  ) {
    this.partition = reader.partition;
    this.reading = new Lifetime(logs.lifetime);
    this.done = hold.cursor!;
    this.committedOffset = this.done.offset;
    this.fetch();
  }

  /** The next page, if it has come. */
  take(): Promise<OpenedPage> | undefined {
    if (this.outdated) return undefined;
    const { ready } = this;
    this.ready = undefined;
    return ready?.then((page) => {
      this.firstEnd ??= page.end;
      this.drained = page.next.offset >= this.firstEnd;
      if (this.follow || !this.drained) this.fetch();
      return page;
    });
  }

  /** The consumer has finished with everything before the cursor. */
  passed(cursor: Cursor): void {
    this.done = cursor;
    if (this.committing || cursor.offset === this.committedOffset) return;
    this.committing = true;
    void sleep(this.logs.world, COMMIT_EVERY_MS, this.reading)
      .then(() => (this.reading.ended ? undefined : this.commit()))
      // The next commit covers this one, and the last is awaited.
      .catch(() => {})
      .finally(() => {
        this.committing = false;
        if (!this.reading.ended) this.passed(this.done);
      });
  }

  async release(): Promise<void> {
    this.reading.end();
    await this.commit();
  }

  /** The log ignores a commit that would move the position back, or that comes from before a seek. */
  private async commit(): Promise<void> {
    const { done } = this;
    if (done.offset === this.committedOffset) return;
    const info = await this.logs.call(this.reader.log, 'hold', {
      name: this.hold.name,
      epoch: this.hold.epoch,
      change: { $case: 'move', value: done },
    });
    this.committedOffset = Math.max(this.committedOffset, done.offset);
    this.compareWith(info);
  }

  private compareWith(info: LogInfo): void {
    const hold = holdIn(info, this.hold.name);
    if (hold?.epoch === this.hold.epoch && hold.cursor!.offset <= this.done.offset) return;
    this.outdated = true;
    this.arrivals.ring();
  }

  private fetch(): void {
    const logs = this.logs.within(this.reading, this.follow ? Infinity : this.logs.patienceMs);
    const page = this.reader.read(logs, { waitMs: this.follow ? FOLLOW_WAIT_MS : 0 }).catch(async (error) => {
      // Cleaning passes a member only if the group's position has passed it first.
      if (hasCode(error, 'RECORDS_EXPIRED', 'RESYNC'))
        this.compareWith(await logs.call(this.reader.log, 'describe', {}));
      throw error;
    });
    const arrive = (): void => {
      this.ready = page;
      this.arrivals.ring();
    };
    page.then(arrive, arrive);
  }
}
