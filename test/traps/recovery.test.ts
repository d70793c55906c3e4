import { expect } from 'vitest';
import { consumeInGroup } from '../../packages/client/group-consume.js';
import { setPaused } from '../../packages/grid/activation.js';
import { reset } from '../../packages/grid/orders/reset.js';
import { Lifetime } from '../../packages/protocol/lifetime.js';
import { defineEffect } from '../../packages/sdk/effect.js';
import { defineHandler } from '../../packages/sdk/handler.js';
import type { QueueOptions } from '../../packages/sdk/queue.js';
import { defineSink } from '../../packages/sdk/sink.js';
import { sql } from '../../packages/sdk/sql.js';
import { START_OF_TIME } from '../sim/world/simulation.js';
import { counterModule } from './counter.js';
import { RestoreStage } from './restore-stage.js';
import { type Stage, story } from './stage.js';
import type { StageQueue } from './stage-queue.js';

const valuesOf = async (queue: StageQueue) => (await queue.read()).map(({ value }) => value);
const HALT = { code: 'STORE_ROLLED_BACK' };

async function running(stage: Stage, definitions: unknown[]) {
  const rig = new RestoreStage(stage, definitions);
  await rig.startNodes();
  await rig.deploy();
  return rig;
}

/** A step for each value. */
async function feed({ sim }: Stage, queue: StageQueue, ...values: string[]) {
  for (const value of values) {
    // A producer that has written before a restore is told of it once.
    await queue.append(value).catch(() => queue.append(value));
    await sim.sleep(300);
  }
}

function saver({ definition }: StageQueue) {
  return defineSink({ name: 'saver', input: definition, write: ({ value }) => sql`insert ${value as string}` });
}

async function pipeline(stage: Stage, options?: QueueOptions) {
  const { input, output, handler } = await counterModule(stage, options);
  return { input, output, rig: await running(stage, [handler(), saver(output)]) };
}

story('a lost input is counted exactly, and what has refilled it is handled once', async (stage) => {
  const { input, output, rig } = await pipeline(stage);
  await feed(stage, input, 'a', 'b');
  const restore = rig.backUp('input');
  await feed(stage, input, 'c', 'd', 'e');
  await restore();
  await feed(stage, input, 'x');

  const named = { ...HALT, message: expect.stringContaining('`deadheat recover counter`') };
  expect(await rig.halts('counter')).toMatchObject([named, named]);
  const findings = [{ shard: 0, kind: 'input-lost', queue: 'input', partition: 0, from: 2, to: 5 }];
  expect(await rig.recover('counter', false)).toMatchObject({ findings, applied: false });
  expect(await rig.halts('counter')).toHaveLength(2);

  expect(await rig.recover('counter')).toMatchObject({ findings, applied: true });
  expect(await rig.halts('counter')).toEqual([]);
  expect(await valuesOf(output)).toEqual(['a1', 'b2', 'c3', 'd4', 'e5', 'x6']);
  expect(await rig.recover('counter')).toEqual({ findings: [], applied: true });
});

story('an idle shard halts when its output has gone back', async (stage) => {
  const { input, output, rig } = await pipeline(stage);
  const restore = rig.backUp('output', 'database');
  await feed(stage, input, 'a', 'b', 'c');
  await restore();

  expect(await rig.halts('counter')).toMatchObject([HALT, HALT]);
  expect((await rig.recover('counter')).findings).toMatchObject([{ kind: 'output-lost', queue: 'output', batches: 2 }]);
  await feed(stage, input, 'd');
  expect(await valuesOf(output)).toEqual(['c3', 'd4']);
});

story('an idle sink writes again what its database has lost', async (stage) => {
  const { input, rig } = await pipeline(stage);
  await feed(stage, input, 'a');
  const restore = rig.backUp('database');
  await feed(stage, input, 'b', 'c');
  await restore();

  expect(await rig.halts('saver')).toEqual([]);
  expect(stage.database.rows).toEqual(['a1', 'b2', 'c3']);
});

story('a sink whose database comes to the same version again goes by the position there', async (stage) => {
  const { input, rig } = await pipeline(stage);
  const restore = rig.backUp('database');
  await feed(stage, input, 'a');
  const { process } = rig.node('sink-0');
  process.freeze();
  await restore();
  await feed(stage, input, 'b');
  expect(stage.database.rows).toEqual(['a1', 'b2']);
  rig.node('sink-1').process.freeze();
  process.thaw();
  await feed(stage, input, 'c');
  await stage.sim.sleep(1_000);

  expect(stage.database.rows).toEqual(['a1', 'b2', 'c3']);
});

story('a sink that went back behind retention passes over what is gone', async (stage) => {
  const input = await stage.queue('input', { retention: '1s', segmentRecords: 1 });
  const rig = await running(stage, [saver(input)]);
  const restore = rig.backUp('database');
  await feed(stage, input, 'a', 'b');
  await stage.sim.sleep(5_000);
  await input.clean();
  await feed(stage, input, 'c');
  await restore();

  expect(await rig.halts('saver')).toMatchObject([{ code: 'RECORDS_EXPIRED' }, { code: 'RECORDS_EXPIRED' }]);
  expect((await rig.recover('saver')).findings).toMatchObject([{ kind: 'input-cleaned', from: 0, to: 2 }]);
  await stage.sim.sleep(500);
  expect(stage.database.rows).toEqual(['c']);
});

story(
  'shards that are newer than a restored catalog halt, where they would wait for their successors',
  async (stage) => {
    const { input, output, rig } = await pipeline(stage);
    const restore = rig.backUp('catalog');
    for (let times = 0; times < 5; times++) await rig.deploy();
    await feed(stage, input, 'a');
    await restore();
    await feed(stage, input, 'b');

    expect((await rig.status()).problems).toEqual([expect.stringContaining("catalog's store went back")]);
    for (const name of ['counter', 'saver']) {
      expect(await rig.halts(name)).toMatchObject([HALT, HALT]);
      expect(await rig.recover(name)).toMatchObject({ findings: [{ kind: 'restart' }], applied: true });
    }
    await stage.sim.sleep(500);
    expect(await valuesOf(output)).toEqual(['a1', 'b2']);
    expect(stage.database.rows).toEqual(['a1', 'b2']);
  },
);

story('an order is obeyed though a restored catalog has given its number before', async (stage) => {
  const { input, output, rig } = await pipeline(stage);
  const rewind = () =>
    reset(
      stage.admin,
      {
        name: 'counter',
        to: { $case: 'earliest', value: true },
        queue: '',
        state: 'keep',
        confirm: true,
        requestId: '',
      },
      rig.ask,
    );
  await feed(stage, input, 'a');
  const restore = rig.backUp('catalog');
  await rewind();
  await stage.sim.sleep(500);
  await restore();
  await rewind();
  await stage.sim.sleep(500);

  expect(await valuesOf(output)).toEqual(['a1', 'a2', 'a3']);
});

story('a shard halts when its input is refilled behind the place that it was reset to', async (stage) => {
  const { input, rig } = await pipeline(stage);
  const restore = rig.backUp('input');
  await setPaused(stage.admin, 'counter', true);
  await feed(stage, input, 'a');
  await reset(
    stage.admin,
    { name: 'counter', to: { $case: 'latest', value: true }, queue: '', state: '', confirm: true, requestId: '' },
    rig.ask,
  );
  await restore();
  await feed(stage, input, 'x');
  await setPaused(stage.admin, 'counter', false);

  expect(await rig.halts('counter')).toMatchObject([HALT, HALT]);
});

story('logs that are younger than the backup are made again', async (stage) => {
  const rig = new RestoreStage(stage, []);
  const restore = rig.backUp('input', 'output', 'counter');
  const { input, output, handler } = await counterModule(stage);
  rig.definitions.push(handler());
  await rig.startNodes();
  await rig.deploy();
  await feed(stage, input, 'a');
  await restore();

  expect(await rig.halts('counter')).toHaveLength(2);
  await rig.recover('counter');
  await feed(stage, input, 'b');
  expect(await valuesOf(output)).toEqual(['b1']);
});

story("restored state doesn't emit again what its event timers had emitted", async (stage) => {
  const [input, output] = [await stage.queue('input'), await stage.queue('output')];
  const handler = defineHandler({
    name: 'seconds',
    inputs: [input.definition],
    outputs: [output.definition],
    handle: ({ value, timestamp }, ctx) => ctx.timers.set(String(value), timestamp + 500, { time: 'event' }),
    onTimer: ({ name }, ctx) => ctx.emit(output.definition, name),
  });
  const rig = await running(stage, [handler]);
  const tick = async (...seconds: number[]) => {
    for (const second of seconds) {
      await input.send({ value: second, timestamp: START_OF_TIME + second * 1_000 });
      await stage.sim.sleep(100);
    }
  };
  await tick(1);
  const restore = rig.backUp('seconds');
  await tick(2, 3, 4);
  await restore();
  await tick(5);
  await rig.recover('seconds');
  await tick(6);

  expect(await valuesOf(output)).toEqual(['1', '2', '3', '4', '5']);
});

story('an effect gets new idempotency keys for records that refill its input, though nothing halts', async (stage) => {
  const input = await stage.queue('input');
  const received = new Map<string, unknown>();
  const run = ({ value }: { value: unknown }, { idempotencyKey }: { idempotencyKey: string }) =>
    void received.set(idempotencyKey, received.get(idempotencyKey) ?? value);
  const rig = await running(stage, [defineEffect({ name: 'notify', input: input.definition, run })]);
  const restore = rig.backUp('input', 'notify');
  await feed(stage, input, 'a');
  rig.killNodes();
  await restore();
  await rig.startNodes();
  await feed(stage, input, 'x');

  expect(await rig.halts('notify')).toEqual([]);
  expect([...received.values()]).toEqual(['a', 'x']);
});

story("a handler's table goes back with its queue", async (stage) => {
  const [input, names, output] = [await stage.queue('input'), await stage.queue('names'), await stage.queue('output')];
  const handler = defineHandler({
    name: 'lookup',
    inputs: [input.definition],
    outputs: [output.definition],
    tables: [names.definition],
    handle: (_, ctx) => ctx.emit(output.definition, ctx.table(names.definition).get('k')),
  });
  await names.set(['k', 'old']);
  const rig = await running(stage, [handler]);
  const restore = rig.backUp('names');
  await names.set(['k', 'lost']);
  await feed(stage, input, 'a');
  await restore();
  await feed(stage, input, 'b');

  expect(await rig.halts('lookup')).toEqual([]);
  expect(await valuesOf(output)).toEqual(['lost', 'old']);
});

story("a group's member is told of a restore, and can't commit past what has refilled the queue", async (stage) => {
  const input = await stage.queue('input');
  const rig = new RestoreStage(stage, []);
  const member = () =>
    consumeInGroup(stage.admin.logs, input.format, { group: 'readers', singly: true, wanted: new Lifetime() });
  const drain = async () => {
    const values = [];
    for await (const [record] of member()) values.push(record!.value);
    return values;
  };
  await drain();
  const restore = rig.backUp('input');
  await input.append('a', 'b', 'c');
  const reading = member();
  await reading.next();
  await restore();
  await feed(stage, input, 'x', 'y', 'z');
  await reading.next();

  await expect(reading.return(undefined)).rejects.toMatchObject(HALT);
  expect(await drain()).toEqual(['x', 'y', 'z']);
});

// Any of the parts go back to one moment, under running nodes or stopped ones, and producers may refill the input.
for (let seed = 1; seed <= Number(process.env.RESTORE_SEEDS ?? 12); seed++) {
  story(
    `recovery counts no record twice and leaves none out (seed ${seed})`,
    async (stage) => {
      const { random } = stage.sim;
      const { input, output, rig } = await pipeline(stage);
      let fed = 0;
      const some = (least: number) => Array.from({ length: random.int(least, 4) }, () => `r${fed++}-`);
      const parts = ['input', 'output', 'counter', 'catalog', 'database'].filter(() => random.chance(0.5));
      const [kept, later, refill, after] = [some(0), some(2), some(0), some(1)];
      const stopped = random.chance(0.5);
      await feed(stage, input, ...kept);
      const restore = rig.backUp(...parts);
      await feed(stage, input, ...later);
      if (random.chance(0.3)) await rig.deploy();
      expect((await rig.recover('counter')).findings).toEqual([]);
      if (stopped) rig.killNodes();
      await restore();
      await feed(stage, input, ...refill);
      if (stopped) await rig.startNodes();

      for (const name of ['counter', 'saver']) {
        const halted = (await rig.halts(name)).length > 0;
        expect((await rig.recover(name)).findings.length > 0, `${name} halts if it has lost something`).toBe(halted);
      }
      await feed(stage, input, ...after);
      expect([...(await rig.halts('counter')), ...(await rig.halts('saver'))]).toEqual([]);

      const back = (part: string) => parts.includes(part);
      const counted = [...kept, ...(back('input') && back('counter') ? [] : later), ...refill, ...after];
      const outputs = (await valuesOf(output)) as string[];
      const isLater = (value: string) => later.some((one) => value.startsWith(one));
      const surviving = counted.map((value, index) => value + (index + 1)).filter((value) => !isLater(value));
      expect(outputs.filter((value) => !isLater(value))).toEqual(surviving);
      expect(new Set(outputs).size).toBe(outputs.length);
      if (!back('output') || (back('counter') && !back('input')))
        expect(outputs.filter(isLater)).toHaveLength(later.length);
      const { rows } = stage.database;
      expect(rows.filter((value) => !isLater(value))).toEqual(surviving);
      if (!back('output') || back('database')) expect(rows).toEqual(outputs);
    },
    seed,
  );
}
