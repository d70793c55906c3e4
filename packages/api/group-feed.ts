import type { QueueEntry } from '../client/catalog-entries.js';
import { consumeInGroup, type GroupReading, type Receipt } from '../client/group-consume.js';
import { groupHoldName } from '../client/group-roster.js';
import { holdIn } from '../client/holds.js';
import type { Logs } from '../client/logs.js';
import { logOfPartition } from '../client/partition-reader.js';
import type { QueueFormat } from '../client/queue-format.js';
import type { Bell } from '../protocol/bell.js';
import { formatMs, MINUTE_MS } from '../protocol/duration.js';
import { DeadheatError } from '../protocol/errors.js';
import type { QueueRecord } from '../sdk/queue.js';
import { DetachedPortionReader } from './portion-reader.js';

/** A member that hangs must not keep its partitions for ever. */
const COMMIT_MS_MAX = 5 * MINUTE_MS;
/** For a commit that comes through another gateway. */
const LOOK_EVERY_MS = 100;

/**
 * A group's member for a remote consumer, whose records are done only once it commits their receipt.
 * `commits` rings whenever this process has taken a commit.
 */
export async function* followInGroup(
  logs: Logs,
  format: QueueFormat,
  reading: Pick<GroupReading, 'group' | 'from' | 'wanted'>,
  commits: Bell,
): AsyncGenerator<{ records: QueueRecord[]; receipt: string }> {
  const { group, wanted } = reading;
  let receipt: Receipt;
  const onRun = (next: Receipt): void => {
    receipt = next;
  };
  const following = { ...reading, follow: true, singly: false, onRun, Reader: DetachedPortionReader };
  for await (const records of consumeInGroup(logs, format, following)) {
    // A consumer that doesn't even take the records can't be told why it is put out.
    const taken = logs.world.after(COMMIT_MS_MAX, () => wanted.end());
    const forget = wanted.onEnd(taken);
    yield { records, receipt: textOf(format.entry, group, receipt!) };
    taken();
    forget();
    await committed(logs.within(wanted, Infinity), format.entry, group, receipt!, commits);
  }
}

/** Also returns if a seek has made the receipt void. */
async function committed(logs: Logs, queue: QueueEntry, group: string, receipt: Receipt, commits: Bell): Promise<void> {
  const { world, lifetime } = logs;
  for (const deadline = world.elapsed() + COMMIT_MS_MAX; world.elapsed() < deadline; ) {
    const nextLook = commits.wait(lifetime, { world, afterMs: LOOK_EVERY_MS });
    const hold = holdIn(
      await logs.call(logOfPartition(queue, receipt.partition), 'describe', {}),
      groupHoldName(group),
    );
    if (hold?.epoch !== receipt.epoch || hold.cursor!.offset >= receipt.cursor.offset) return;
    await nextLook;
  }
  throw new DeadheatError(
    'DEADLINE_EXCEEDED',
    `The last event was not committed within ${formatMs(COMMIT_MS_MAX)}, so this member has left group ${group}. Join again.`,
  );
}

/** Safe to repeat, and never moves the group back. False if the group has been sought or deleted since. */
export async function commitReceipt(logs: Logs, queue: QueueEntry, group: string, text: string): Promise<boolean> {
  const { partition, epoch, cursor } = receiptIn(queue, group, text);
  const name = groupHoldName(group);
  const change = { $case: 'move', value: cursor } as const;
  return (
    holdIn(await logs.call(logOfPartition(queue, partition), 'hold', { name, epoch, change }), name)?.epoch === epoch
  );
}

function textOf({ id }: QueueEntry, group: string, { partition, epoch, cursor }: Receipt): string {
  return [id, group, partition, epoch, cursor.offset, cursor.compactedSeen, cursor.link].join('~');
}

function receiptIn({ id, name }: QueueEntry, group: string, text: string): Receipt {
  const owner = `${id}~${group}~`;
  const numbers =
    text.startsWith(owner) &&
    /^(\d{1,4})~([1-9]\d{0,14})~(\d{1,15})~(\d{0,15})(?:~(\d{0,10}))?$/.exec(text.slice(owner.length));
  if (!numbers) {
    const remedy = "Pass the id of one of the group's events, unchanged.";
    throw new DeadheatError('INVALID_ARGUMENT', `This is no receipt of group ${group} in queue ${name}. ${remedy}`);
  }
  const [partition, epoch, offset, compactedSeen, link] = numbers
    .slice(1)
    .map((digits) => (digits ? Number(digits) : undefined));
  return { partition: partition!, epoch: epoch!, cursor: { offset: offset!, compactedSeen, link: link && link >>> 0 } };
}
