// Work that must not grow, counted in commits and requests.
import { expect } from 'vitest';
import { Producer } from '../../packages/client/producer.js';
import type { Definition } from '../../packages/grid/manifest.js';
import { defineHandler } from '../../packages/sdk/handler.js';
import { install } from '../sim/world/deployment.js';
import { counter } from './counter.js';
import { isRequest, story } from './stage.js';
import { rawWrite } from './stage-queue.js';

story('appends with keys share commits, though they are more than a head remembers writers', async (stage) => {
  const queue = await stage.queue('events');
  const producer = new Producer(stage.admin);
  const values = [...Array(500).keys()];
  const sendAll = () =>
    Promise.all(values.map((value) => producer.append(queue.format, queue.pack({ value }), `key ${value}`)));
  const held = stage.holdBack(isRequest('append'));
  const sending = sendAll();
  await stage.sim.sleep(2_000);
  const { onCommit } = stage.queueStore;
  let commits = 0;
  stage.queueStore.onCommit = (...commit) => {
    commits++;
    onCommit?.(...commit);
  };
  held.release();
  const positions = await sending;

  expect(commits).toBeLessThan(5);
  expect(await sendAll()).toEqual(positions);
  expect(queue.committed.toSorted((a, b) => a - b)).toEqual(values);
});

story("a thread's shards check each output partition once between them", async (stage) => {
  const [input, output] = [
    await stage.queue('input', { partitions: 8 }),
    await stage.queue('output', { partitions: 8 }),
  ];
  const queues = { inputs: [input.definition], outputs: [output.definition] };
  const handler = defineHandler({ name: 'wide', ...queues, handle() {} }) as Definition;
  const deployment = await install(stage, handler);
  const checks = new Set<unknown>();
  stage.holdBack(({ request }) => void (request.op?.$case === 'append' && checks.add(request)));
  await stage.replica('runner', handler, deployment);
  await stage.sim.sleep(2_000);

  expect(checks.size).toBe(8);
});

story('an idle shard asks once a minute, and wakes at once even where hints are lost', async (stage) => {
  const { input, output, start } = await counter(stage);
  const { process } = await start('runner');
  for (const store of stage.stores) store.hints = false;
  await stage.sim.sleep(20_000);
  let reads = 0;
  stage.holdBack((message) => {
    if (message.client === process && isRequest('read', input.log)(message)) reads++;
  });
  await stage.sim.sleep(120_000);
  expect(reads).toBe(2 * stage.queueServices.length);

  for (const [index, service] of stage.queueServices.entries()) {
    await stage.sim.sleep(20_000);
    const startedAt = stage.sim.now;
    const write = { ...rawWrite(`writer-${index}`, 1, '"a"'), after: index };
    await stage.ask(service, input.log, 'append', write);
    await stage.sim.until('the output comes', () => output.committed.length > index);
    expect(stage.sim.now - startedAt).toBeLessThan(200);
  }
});
