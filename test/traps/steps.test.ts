import { expect } from 'vitest';
import { DAY_MS, HOUR_MS } from '../../packages/protocol/duration.js';
import { install } from '../sim/world/deployment.js';
import { counter, counterModule } from './counter.js';
import { isRequest, story } from './stage.js';
import { rawWrite } from './stage-queue.js';

story('a step that is too large is halved, and only a lone record that is too large blocks', async (stage) => {
  const { input, output, handler, start } = await counter(stage);
  await input.append([300_000], [1_000_000], [700_000, 700_000], [1]);
  const inflating = handler({
    handle({ value }, ctx) {
      for (const bytes of value) ctx.emit(output.definition, 'x'.repeat(bytes));
    },
  });

  const { blocked } = await start('runner', inflating);

  expect((await output.settlesAt(2)).map(({ length }) => length)).toEqual([300_000, 1_000_000]);
  expect(blocked()).toMatchObject({ code: 'TOO_LARGE', record: { offset: 2 } });
});

story("a step that was computed on one version is never committed on top of a twin's", async (stage) => {
  const { input, output, handler, start } = await counter(stage);
  await start('fast');
  const slow = handler({
    async handle({ value }, ctx) {
      ctx.emit(output.definition, `slow ${value}${++ctx.state.count}`);
      await stage.sim.sleep(20);
    },
  });
  await start('slow', slow);

  for (const value of 'abc') await input.append(value).then(() => stage.sim.sleep(50));

  expect(await output.settlesAt(3)).toEqual(['a1', 'b2', 'c3']);
});

story('an idle input does not stop the others', async (stage) => {
  const { input, output, handler } = await counterModule(stage);
  const joining = handler({ inputs: [(await stage.queue('idle')).definition, input.definition] });
  await stage.replica('runner', joining, await install(stage, joining));

  await input.append('a', 'b');

  expect(await output.settlesAt(2)).toEqual(['a1', 'b2']);
});

story('a handler that feeds its own input does not deadlock', async (stage) => {
  const { input, handler, start } = await counter(stage);
  const countdown = handler({
    outputs: [input.definition],
    handle: ({ value }, ctx) => value > 0 && ctx.emit(input.definition, value - 1),
  });
  for (const name of ['one', 'two']) await start(name, countdown);

  await input.append(3);

  expect(await input.settlesAt(4)).toEqual([3, 2, 1, 0]);
});

story("time does not go back when a replica's clock is behind", async (stage) => {
  const { input, output, handler, start } = await counter(stage);
  const clock = handler({ handle: (_, ctx) => ctx.emit(output.definition, ctx.now) });
  const right = await start('right', clock);
  await input.append('a');
  await output.settlesAt(1);
  right.process.crash();

  (await start('behind', clock)).process.skewMs = -HOUR_MS;
  await input.append('b');

  const [first, second] = await output.settlesAt(2);
  expect(second).toBe(first);
});

story('a broken replica backs off, and its slow but healthy twin wins', async (stage) => {
  const { input, output, handler, start } = await counter(stage);
  let throws = 0;
  const breaks = () => Promise.reject(new Error(`Broken ${++throws} times.`));
  const broken = await start('broken', handler({}, breaks));
  const dawdles = () => stage.sim.sleep(1_000);
  await start('healthy', handler({}, dawdles));

  await input.append('a');

  expect(await output.settlesAt(1)).toEqual(['a1']);
  expect(throws).toBeLessThan(10);
  expect(broken.blocked()).toBeUndefined();
});

story('emit captures its value at the call', async (stage) => {
  const { input, output, handler, start } = await counter(stage);
  const emitsItsState = handler({
    handle(_, ctx) {
      ctx.emit(output.definition, ctx.state);
      ctx.state.count++;
    },
  });
  await start('runner', emitsItsState);

  await input.append('a', 'b');

  expect(await output.settlesAt(2)).toEqual([{ count: 0 }, { count: 1 }]);
});

story('malformed values do not shift or swallow their neighbours', async (stage) => {
  const { input, output, start } = await counter(stage);
  // Joined with commas, these four texts are a JSON array of four other values.
  await stage.admin.logs.call(input.log, 'append', rawWrite('writer', 1, '"a"', '1,2', '"half', 'half"'));

  const { blocked } = await start('runner');

  expect(await output.settlesAt(1)).toEqual(['a1']);
  expect(blocked()).toMatchObject({ code: 'INVALID_VALUE', record: { offset: 1, value: '1,2' } });
});

story('a step whose replica crashed before publishing it is published once, a month later', async (stage) => {
  const { input, output, start } = await counter(stage);
  const first = await start('first');
  const publishing = stage.holdBack(isRequest('append', output.log));
  await input.append('a');
  await publishing.caught();
  first.process.crash();
  publishing.stop();
  stage.sim.skippedMs += 30 * DAY_MS;
  await stage.restartServices();

  for (const name of ['second', 'third']) await start(name);

  expect(await output.settlesAt(1)).toEqual(['a1']);
});

story("a killed replica leaves no gap, and its successor loads the state's size, not its history", async (stage) => {
  const { input, output, handler, start, register } = await counter(stage);
  const { sim } = stage;
  stage.startCleaners();
  const stateBytes = 50_000;
  const hoarder = handler({
    handle(_, ctx) {
      Object.assign(ctx.state, { hoard: String(++ctx.state.count % 10).repeat(stateBytes) });
      ctx.emit(output.definition, sim.now);
    },
  });
  const [victim] = [await start('victim', hoarder), await start('twin', hoarder)];
  for (let step = 0; step < 400; step++) {
    if (step === 200) victim.process.crash();
    await Promise.all([input.append(step), sim.sleep(5)]);
  }
  const times = await output.settlesAt(400);
  expect(Math.max(...times.slice(101).map((time, index) => time - times[index + 100]))).toBeLessThan(10);

  let loadedBytes = 0;
  stage.holdBack(({ client, request, reply }) => {
    if (client.name !== 'successor' || request.log?.id !== register.id || reply?.result?.$case !== 'read') return;
    for (const { batch } of reply.result.value.frames) loadedBytes += batch.length;
  });
  await start('successor', hoarder);
  await sim.sleep(1_000);

  // The state, and at most one segment that is still open.
  expect(loadedBytes).toBeGreaterThan(stateBytes);
  expect(loadedBytes).toBeLessThan(2 * stateBytes + 4 * 1_048_576);
});

story('a record that is being retried at shutdown is retried later, not skipped', async (stage) => {
  const { input, output, handler, start } = await counter(stage);
  const fails = () => Promise.reject(new Error('Not yet.'));
  const failing = await start('failing', handler({}, fails));
  await input.append('a');
  await stage.sim.sleep(100);
  expect(failing.blocked()).toMatchObject({ message: 'Not yet.' });

  await failing.host.stop();
  await start('next');

  expect(await output.settlesAt(1)).toEqual(['a1']);
});
