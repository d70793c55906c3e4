import { Bell } from '../protocol/bell.js';
import { DeadheatError, toDeadheatError } from '../protocol/errors.js';
import type { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';
import { checkName } from '../protocol/names.js';
import type { QueueRecord } from '../sdk/queue.js';
import { partitionLogs, type QueueEntry } from './catalog-entries.js';
import type { ConsumeOptions } from './consume.js';
import { Claim } from './group-claim.js';
import { Membership } from './group-membership.js';
import { groupHoldName, Roster } from './group-roster.js';
import { holdIn, takeHold } from './holds.js';
import type { Logs } from './logs.js';
import { cursorAfter, PartitionReader, recordsOf } from './partition-reader.js';
import type { QueueFormat } from './queue-format.js';

/** Short, so that a member gives a partition up soon after it is asked to. */
const RUN_RECORDS_MAX = 4_096;

export interface GroupReading extends Pick<ConsumeOptions, 'from' | 'follow' | 'partition'> {
  readonly group: string;
  /** Whether the consumer takes the records one by one. */
  readonly singly: boolean;
  /** Ends when the consumer wants to stop. The logs outlive it, for the last commit. */
  readonly wanted: Lifetime;
  /** Hears of each run before it is given, for a consumer that commits by itself. */
  onRun?(receipt: Receipt): void;
  /** For a consumer that must hold less than a page of each partition. */
  readonly Reader?: typeof PartitionReader;
}

/** The commit that marks a run of records as done. */
export interface Receipt {
  readonly partition: number;
  /** Of the group's hold, which a seek changes. */
  readonly epoch: number;
  readonly cursor: Cursor;
}

/** Makes the group unless it exists. */
export async function openGroup(
  logs: Logs,
  queue: QueueEntry,
  group: string,
  from: 'earliest' | 'latest',
): Promise<void> {
  checkName(group, 'group');
  await Promise.all(partitionLogs(queue).map((log) => takeHold(logs, log, groupHoldName(group), from)));
}

/** Records count as done when the consumer asks for the next, so each is given at least once. */
export async function* consumeInGroup(
  outer: Logs,
  format: QueueFormat,
  reading: GroupReading,
): AsyncGenerator<QueueRecord[]> {
  const { group, from = 'earliest', partition } = reading;
  if (partition !== undefined || (from !== 'earliest' && from !== 'latest')) {
    throw new DeadheatError(
      'INVALID_ARGUMENT',
      'A group reads every partition, from its own position. Seek the group to move that.',
    );
  }
  const logs = outer.within(new Lifetime(outer.lifetime));
  const beating = new Lifetime(logs.lifetime);
  let member: GroupMember | undefined;
  try {
    await openGroup(logs, format.entry, group, from);
    const roster = await Roster.open(logs, format.entry, group);
    const membership = new Membership(logs.world, roster, format.entry.backends.length);
    await membership.join(beating);
    member = new GroupMember(logs, format, reading, roster, membership);
    yield* member.records();
  } finally {
    beating.end();
    await member?.leave().finally(() => logs.lifetime.end());
    logs.lifetime.end();
  }
}

/** So that many small appends don't make many small runs. The records before a bad value still come before its error. */
function* joined(runs: Iterable<QueueRecord[]>): Generator<QueueRecord[]> {
  let held: QueueRecord[] = [];
  try {
    for (const run of runs) {
      if (held.length > 0 && held.length + run.length > RUN_RECORDS_MAX) yield held.splice(0);
      if (held.length === 0) held = run;
      else held.push(...run);
    }
  } catch (error) {
    yield held;
    throw error;
  }
  yield held;
}

class GroupMember {
  private claims: Claim[] = [];
  private readonly news = new Bell();
  private seekMark: string | undefined;
  /** Counts the news, so that none is missed between a look and a wait. */
  private rings = 0;
  private rosterChanged = true;

  constructor(
    private readonly logs: Logs,
    private readonly format: QueueFormat,
    private readonly reading: GroupReading,
    private readonly roster: Roster,
    private readonly membership: Membership,
  ) {
    this.news.listen(() => this.rings++);
    roster.changes.listen(() => {
      this.rosterChanged = true;
      this.news.ring();
    });
  }

  async *records(): AsyncGenerator<QueueRecord[]> {
    const { wanted, follow } = this.reading;
    while (!wanted.ended) {
      const { rings } = this;
      await this.rebalance();
      for (const claim of this.claims) yield* this.deliver(claim);
      if (!follow && !this.unbalanced && this.membership.settled && this.claims.every(({ drained }) => drained)) return;
      if (this.rings === rings) await this.news.wait(wanted);
    }
  }

  async leave(): Promise<void> {
    await Promise.all(this.claims.map((claim) => claim.release())).finally(() => this.membership.leave());
  }

  private get unbalanced(): boolean {
    return this.rosterChanged || this.claims.some(({ outdated }) => outdated);
  }

  private async *deliver(claim: Claim): AsyncGenerator<QueueRecord[]> {
    const page = await claim.take();
    if (!page) return;
    const runLength = this.reading.singly ? 1 : RUN_RECORDS_MAX;
    for (const records of joined(recordsOf(this.format, claim.partition, page))) {
      for (let first = 0; first < records.length; first += runLength) {
        if (this.unbalanced) await this.rebalance();
        if (this.reading.wanted.ended || !this.claims.includes(claim)) return;
        const run = records.slice(first, first + runLength);
        const cursor = cursorAfter(page, run.at(-1)!);
        this.reading.onRun?.({ partition: claim.partition, epoch: claim.hold.epoch, cursor });
        yield run;
        claim.passed(cursor);
      }
    }
    claim.passed(page.next);
  }

  private async rebalance(): Promise<void> {
    const { follow, wanted } = this.reading;
    while (this.unbalanced && !wanted.ended) {
      this.rosterChanged = false;
      try {
        await this.adjustClaims();
      } catch (error) {
        if (!follow || !toDeadheatError(error).retryable) throw error;
        this.rosterChanged = true;
      }
    }
  }

  /** A partition is committed before it is given up, so a hand-over between live members repeats nothing. */
  private async adjustClaims(): Promise<void> {
    const { membership, roster, logs, format } = this;
    const { owned, share, due } = membership;
    const sought = roster.seekMark !== this.seekMark;
    this.seekMark = roster.seekMark;
    const lost = this.claims.filter(
      ({ partition, outdated }) => sought || outdated || !owned.includes(partition) || !share.includes(partition),
    );
    this.claims = this.claims.filter((claim) => !lost.includes(claim));
    await Promise.all(lost.map((claim) => claim.release()));
    if (owned.join() !== due.join()) return membership.claim(this.claims.map(({ partition }) => partition));

    const gained = owned.filter((one) => !this.claims.some(({ partition }) => partition === one));
    const infos = await Promise.all(
      gained.map((partition) => logs.call(partitionLogs(format.entry)[partition]!, 'describe', {})),
    );
    const claims = infos.map((info, index) => {
      const hold = holdIn(info, groupHoldName(this.reading.group));
      if (!hold) throw new DeadheatError('NOT_FOUND', `Group ${this.reading.group} has been deleted.`);
      const { Reader = PartitionReader, follow = false } = this.reading;
      return new Claim(logs, new Reader(format.entry, gained[index]!, hold.cursor), hold, follow, this.news);
    });
    this.claims = [...this.claims, ...claims];
  }
}
