import { expect } from 'vitest';
import { releaseHold } from '../../packages/client/holds.js';
import { PartitionReader } from '../../packages/client/partition-reader.js';
import { Producer } from '../../packages/client/producer.js';
import { pushAt } from '../../packages/client/push-at.js';
import { Outcome } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { START_OF_TIME } from '../sim/world/simulation.js';
import { counter } from './counter.js';
import { isRequest, type Stage, story } from './stage.js';
import { rawWrite, type StageQueue } from './stage-queue.js';

const START = { partition: 0, offset: 0 };

story('of two writers that push equal records at one offset, only one is told that it won', async (stage) => {
  const queue = await stage.queue('payments');
  const push = () => pushAt(stage.admin.logs, queue.format, START, queue.pack({ value: 5, timestamp: START_OF_TIME }));

  const results = await Promise.all([push(), push()]);

  expect(results.map(({ stored }) => stored).sort()).toEqual([false, true]);
});

story('a push that is retried after a lost reply is told that it won', async (stage) => {
  const queue = await stage.queue('payments');
  let replies = 0;
  stage.holdBack(({ reply }) => reply?.result?.$case === 'push' && ++replies === 1);

  const pushed = await pushAt(stage.admin.logs, queue.format, START, queue.pack({ value: 5 }));

  expect(replies).toBe(2);
  expect(pushed).toEqual({ stored: true, end: 1 });
});

story('a duplicate is not acknowledged while the commit of its original can still fail', async (stage) => {
  const { log } = await stage.queue('events');
  const [service] = stage.queueServices;
  let commits = 0;
  stage.queueStore.mishapOf = () => (++commits === 2 ? 'before' : undefined);
  const append = (writer: string) => stage.ask(service, log, 'append', rawWrite(writer, 1, '1'));

  // The first keeps the log busy, so the two copies share the commit that fails.
  const answers = await Promise.allSettled([append('other'), append('writer'), append('writer')]);

  expect(answers.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected']);
});

story('a sequence that comes again with other bytes is an error, not a duplicate', async (stage) => {
  const { log } = await stage.queue('events');
  await stage.admin.logs.call(log, 'append', rawWrite('writer', 1, '"before the restart"'));

  const again = stage.admin.logs.call(log, 'append', rawWrite('writer', 1, '"after the restart"'));

  await expect(again).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
});

story('a producer that gave up on a batch goes on as a new writer', async (stage) => {
  const queue = await stage.queue('events');
  const producer = new Producer(await stage.client('producer', 100));
  const send = (value: string) => producer.append(queue.format, queue.pack({ value }));
  await send('first');
  const outage = stage.holdBack(isRequest('append'));
  await expect(send('doubtful')).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
  outage.stop();

  await send('next');
  outage.release();

  expect(await queue.settlesAt(3)).toEqual(['first', 'next', 'doubtful']);
});

async function crowdOut({ admin }: Stage, { log }: StageQueue) {
  for (let n = 0; n < 70; n++) await admin.logs.call(log, 'append', { ...rawWrite(`crowd-${n}`, 1, '0'), after: n });
}

story("a forgotten writer's retry is found, or is told that the log can't tell", async (stage) => {
  const queue = await stage.queue('events', { retentionBytes: 1, segmentRecords: 10 });
  const send = () => stage.admin.logs.call(queue.log, 'append', { ...rawWrite('early', 1, '1'), after: 0 });
  await send();
  await crowdOut(stage, queue);
  expect(queue.head.writers.map(({ id }) => id)).not.toContain('early');

  expect(await send()).toMatchObject({ outcome: Outcome.STORED, offset: 0 });
  await queue.clean();
  await expect(send()).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
});

story('a shard is never forgotten, however many writers come after it', async (stage) => {
  const queue = await stage.queue('events');
  const publish = () => stage.admin.logs.call(queue.log, 'append', rawWrite('shard', 1, '1'));
  await publish();
  await crowdOut(stage, queue);

  expect(await publish()).toMatchObject({ outcome: Outcome.STORED, offset: 0 });
});

story("a retry with an idempotency key keeps the first try's partition, timestamps and body", async (stage) => {
  const queue = await stage.queue('events', { partitions: 3 });
  const producer = new Producer(stage.admin);
  const send = (value: string) => producer.append(queue.format, queue.pack({ value }), 'order 7');
  const first = await send('paid');
  await stage.sim.sleep(1_000);

  expect(await send('paid')).toEqual(first);
  await expect(send('refunded')).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
  expect(queue.committed).toEqual(['paid']);
});

story('a service that missed every hint checks gaps and the end of the log with its store', async (stage) => {
  const { log } = await stage.queue('events');
  const [busy, stale] = stage.queueServices;
  stage.queueStore.hints = false;
  await stage.ask(stale, log, 'describe', {});
  const write = (service: typeof busy, n: number) => stage.ask(service, log, 'append', rawWrite('shard', n, '0'));

  await write(busy, 1);
  expect(await write(stale, 2)).toMatchObject({ outcome: Outcome.STORED, offset: 1 });
  await write(busy, 3);
  expect(await stage.ask(stale, log, 'describe', {})).toMatchObject({ end: 3 });
  await write(busy, 4);
  const page = await stage.ask(stale, log, 'read', { cursor: { offset: 3 }, waitMs: 0, bytesMax: 0, omitWriter: '' });
  expect(page.end).toBe(4);
});

story('every request of a whole run, delivered again much later, changes nothing', async (stage) => {
  const copies: (() => void)[] = [];
  stage.network.intercept = ({ reply }, deliver) => !reply && copies.push(deliver) < 0;
  const { input, output, start } = await counter(stage);
  const replicas = [await start('one'), await start('two')];
  for (const value of 'abcde') await input.append(value).then(() => stage.sim.sleep(1_000));
  await output.settlesAt(5);
  for (const { process } of replicas) process.crash();
  await releaseHold(stage.admin.logs, input.log, input.head.holds[0]!.name);
  const logs = () => [input.committed, input.head.holds, output.committed, stage.ledger.of('counter.0').head.end];
  const before = logs();

  for (const deliver of copies.splice(0)) {
    deliver();
    await stage.sim.sleep(2);
    expect(logs()).toEqual(before);
  }
});

story('a crash that loses the commit in flight loses no acknowledged record', async (stage) => {
  const queue = await stage.queue('events');
  const [service] = stage.queueServices;
  await stage.ask(service, queue.log, 'append', rawWrite('writer', 1, '"synced"'));
  stage.queueStore.mishapOf = () => {
    stage.sim.scheduler.after(0.1, () => service.role.process.crash());
    return 'before';
  };

  const unsynced = stage.ask(service, queue.log, 'append', rawWrite('writer', 2, '"not synced"'));

  await expect(unsynced).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect((await queue.read()).map(({ value }) => value)).toEqual(['synced']);
});

story('1,000 appends that nobody awaits are stored in order and once, though replies are lost', async (stage) => {
  const queue = await stage.queue('events');
  let replies = 0;
  stage.holdBack(({ reply }) => reply?.result?.$case === 'append' && ++replies % 3 === 0);
  const numbers = Array.from({ length: 1_001 }, (_, n) => n);

  const sent = [];
  for (const n of numbers.slice(0, -1)) {
    sent.push(queue.append(n));
    await stage.sim.sleep(0.1);
  }
  await Promise.all(sent);
  await queue.append(1_000);

  expect(replies).toBeGreaterThan(10);
  expect(queue.committed).toEqual(numbers);
});

for (const mishap of ['before', 'after', 'late'] as const) {
  const when = { before: 'before it applies', after: 'after it applies', late: 'and applies later' }[mishap];
  story(`a write that fails in the store ${when} is stored once by its retry`, async (stage) => {
    const queue = await stage.queue('events');
    const send = () => stage.ask(stage.queueServices[0], queue.log, 'append', rawWrite('writer', 1, '7'));
    stage.queueStore.mishapOf = () => mishap;
    await expect(send()).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    stage.queueStore.mishapOf = undefined;

    expect(await send()).toMatchObject({ outcome: Outcome.STORED, offset: 0 });
    stage.sim.deliverStragglers();
    expect(await queue.settlesAt(1)).toEqual([7]);
  });
}

story('a live reader gets both of two appends that commit in the reverse of the order they began', async (stage) => {
  const queue = await stage.queue('events');
  const [slow, fast] = stage.queueServices;
  const reader = new PartitionReader(queue.format.entry, 0, { offset: 0 });
  const next = async () => (await reader.read(stage.admin.logs, { waitMs: 5_000 })).batches[0]?.batch.textAt(0);
  const frozen = stage.freezeAtNextCommit(slow);
  void stage.ask(slow, queue.log, 'append', rawWrite('one', 1, 'began first'));
  await frozen;

  await stage.ask(fast, queue.log, 'append', rawWrite('two', 1, 'began second'));
  expect(await next()).toBe('began second');
  slow.role.process.thaw();
  expect(await next()).toBe('began first');
});
