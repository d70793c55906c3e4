import type { Bell } from '../protocol/bell.js';
import type { Cursor, Hold } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime, sleep } from '../protocol/lifetime.js';
import type { QueueEntry } from './catalog-entries.js';
import { FOLLOW_WAIT_MS, type Logs } from './logs.js';
import { type OpenedPage, PartitionReader } from './partition-reader.js';

const COMMIT_EVERY_MS = 100;

/** A partition that a group's member has: it reads a page ahead, and commits behind the consumer. */
export class Claim {
  /** Whether the consumer has had all that the partition held when it was claimed. */
  drained = false;
  private readonly reader: PartitionReader;
  private readonly reading: Lifetime;
  private ready: Promise<OpenedPage> | undefined;
  private firstEnd: number | undefined;
  private done: Cursor;
  private committedOffset: number;
  private committing = false;

  constructor(
    private readonly logs: Logs,
    queue: QueueEntry,
    readonly partition: number,
    private readonly hold: Hold,
    private readonly follow: boolean,
    private readonly arrivals: Bell,
  ) {
    this.reader = new PartitionReader(queue, partition, hold.cursor);
    this.reading = new Lifetime(logs.lifetime);
    this.done = hold.cursor!;
    this.committedOffset = this.done.offset;
    this.fetch();
  }

  /** The next page, if it has come. */
  take(): Promise<OpenedPage> | undefined {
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
    await this.logs.call(this.reader.log, 'hold', {
      name: this.hold.name,
      epoch: this.hold.epoch,
      change: { $case: 'move', value: done },
    });
    this.committedOffset = Math.max(this.committedOffset, done.offset);
  }

  private fetch(): void {
    const logs = this.logs.within(this.reading, this.follow ? Infinity : this.logs.patienceMs);
    const page = this.reader.read(logs, { waitMs: this.follow ? FOLLOW_WAIT_MS : 0 });
    const arrive = (): void => {
      this.ready = page;
      this.arrivals.ring();
    };
    page.then(arrive, arrive);
  }
}
