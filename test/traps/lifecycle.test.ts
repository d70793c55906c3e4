import { expect } from 'vitest';
import { PartitionReader } from '../../packages/client/partition-reader.js';
import { Producer } from '../../packages/client/producer.js';
import { createQueue, declare, deleteQueue } from '../../packages/client/queue-admin.js';
import { formatOf } from '../../packages/client/queue-format.js';
import { undeploy } from '../../packages/grid/undeploy.js';
import { pack } from '../../packages/protocol/batch-builder.js';
import { HOUR_MS } from '../../packages/protocol/duration.js';
import { defineQueue } from '../../packages/sdk/queue.js';
import { Grid } from '../sim/world/grid.js';
import type { Loader } from '../sim/world/worker.js';
import { counter, counterModule } from './counter.js';
import { isRequest, type Stage, story } from './stage.js';
import { rawWrite } from './stage-queue.js';

async function startGrid(stage: Stage, load: Loader, runnerCount = 2) {
  const grid = new Grid(stage, load);
  const gateway = grid.startGateway('gateway');
  const runners = Array.from({ length: runnerCount }, (_, n) => grid.startNode(`runner-${n}`, 'handler-runner'));
  await stage.sim.sleep(100);
  return { grid, gateway, runners };
}

story('old cursors and writers cannot act on a queue that was deleted and made again', async (stage) => {
  const { admin } = stage;
  const create = () => createQueue(admin, declare(defineQueue('events'))).then(() => admin.knownQueue('events'));
  const oldReader = new PartitionReader(await create(), 0, { offset: 0 });
  await deleteQueue(admin, 'events', true);
  const format = formatOf(await create());

  await new Producer(admin).append(format, [pack(null, '"new"', 0)]);

  await expect(oldReader.read(admin.logs, {})).rejects.toMatchObject({ code: 'LOG_DELETED' });
  const oldWrite = admin.logs.call(oldReader.log, 'append', rawWrite('old', 1, '"old"'));
  await expect(oldWrite).rejects.toMatchObject({ code: 'LOG_DELETED' });
  expect(stage.historiesOf(format)[0]!.records).toMatchObject([{ offset: 0, value: '"new"' }]);
});

story('undeploy publishes the last outbox and seals the shard before it releases its holds', async (stage) => {
  const { input, output, handler } = await counterModule(stage);
  const { grid, runners } = await startGrid(stage, () => [handler()], 1);
  await grid.deploy(stage.admin, 1);
  const publishing = stage.holdBack(isRequest('append', output.log));
  await input.append('a');
  await publishing.caught();
  // This replica never hears of the undeploy.
  runners[0]!.process.freeze();

  const undeployed = undeploy(stage.admin, 'counter', false);
  await stage.sim.sleep(1_000);
  expect(input.head.holds).toHaveLength(1);
  publishing.stop();
  await undeployed;
  expect([output.committed, input.head.holds]).toEqual([['a1'], []]);

  stage.holdBack(({ client, request }) => client.name === 'runner-0' && request.log?.id === 'catalog');
  await input.append('b');
  runners[0]!.process.thaw();
  await stage.sim.sleep(20_000);
  expect(output.committed).toEqual(['a1']);
});

story('new code fences old code off, also on a shard that is idle', async (stage) => {
  const { input, output, handler, start } = await counter(stage);
  const release = (name: string) => handler({ handle: (_, ctx) => ctx.emit(output.definition, name) });
  await start('old', release('old'));
  const newer = await start('new', release('new'), 2);
  await stage.sim.sleep(100);

  newer.process.freeze();
  await input.append('a');
  await stage.sim.sleep(1_000);
  newer.process.thaw();

  expect(await output.settlesAt(1)).toEqual(['new']);
});

story('old code is stopped once new code has loaded everywhere, and runs on if it has not', async (stage) => {
  const { input, output, handler } = await counterModule(stage);
  const { grid } = await startGrid(stage, (release, process) => {
    if (release === 2 && process.name === 'runner-1') throw new Error('No such module.');
    return [handler({ handle: (_, ctx) => ctx.emit(output.definition, release) })];
  });
  await grid.deploy(stage.admin, 1);

  await expect(grid.deploy(stage.admin, 2)).rejects.toThrow('runner-1: No such module.');
  await input.append('a');
  expect(await output.settlesAt(1)).toEqual([1]);

  await grid.deploy(stage.admin, 3);
  await stage.sim.sleep(100);
  await input.append('b');
  expect(await output.settlesAt(2)).toEqual([1, 3]);
});

story("a gateway whose clock is an hour ahead neither fails a deploy nor hides one's failure", async (stage) => {
  const { handler } = await counterModule(stage);
  const { grid, gateway } = await startGrid(stage, (release, process) => {
    if (release === 2 && process.name === 'runner-1') throw new Error('No such module.');
    return [handler()];
  });
  gateway.process.skewMs = HOUR_MS;

  await grid.deploy(stage.admin, 1);
  await expect(grid.deploy(stage.admin, 2)).rejects.toThrow('runner-1: No such module.');
});

story('slow handlers make progress while runners come and go, and the shards settle', async (stage) => {
  const { sim } = stage;
  const { input, output, handler } = await counterModule(stage, { partitions: 8 });
  const { grid, runners } = await startGrid(stage, () => [handler({ replicas: 1 }, () => sim.sleep(300))]);
  await grid.deploy(stage.admin, 1);

  for (let round = 1; round <= 4; round++) {
    runners.push(grid.startNode(`newcomer-${round}`, 'handler-runner'));
    for (let shard = 0; shard < 8; shard++) await input.append(`${round}.${shard}-`);
    await sim.sleep(100);
    runners.shift()!.retire();
    await output.settlesAt(8 * round);
  }

  expect(new Set(output.committed).size).toBe(32);
  await sim.sleep(10_000);
  const { version } = stage.admin.catalog;
  await sim.sleep(10_000);
  expect(stage.admin.catalog.version).toBe(version);
});
