import { expect } from 'vitest';
import type { LogRef } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { counter } from './counter.js';
import { type Stage, story } from './stage.js';
import { rawWrite } from './stage-queue.js';

/** Gives what puts one log back as it is now. */
function backUp(stage: Stage, { id }: LogRef) {
  const store = stage.queueStore;
  const backup = store.cells.get(`log/${id}`)!;
  return async () => {
    stage.dismissCheckers();
    store.cells.set(`log/${id}`, backup);
    store.reconnect();
    await stage.sim.sleep(10);
  };
}

async function expectHalt({ sim }: Stage, blocked: () => { code: string } | undefined) {
  await sim.until('the shard halts', blocked);
  await sim.sleep(30_000);
  expect(blocked()).toMatchObject({ code: 'STORE_ROLLED_BACK' });
}

for (const refilled of [false, true]) {
  const andRefilled = refilled ? ', and was refilled' : '';

  story(`a shard halts when its input has lost commits${andRefilled}`, async (stage) => {
    const { input, output, start } = await counter(stage);
    const replica = await start('runner');
    await input.append('a');
    const restore = backUp(stage, input.log);
    await input.append('b');
    await output.settlesAt(2);

    replica.process.freeze();
    await restore();
    if (refilled) await stage.admin.logs.call(input.log, 'append', rawWrite('another', 1, '"x"', '"y"'));
    replica.process.thaw();

    await expectHalt(stage, replica.blocked);
    expect(await output.read()).toMatchObject([{ value: 'a1' }, { value: 'b2' }]);
  });

  story(`a shard halts when its output has lost commits${andRefilled}`, async (stage) => {
    const { input, output, start } = await counter(stage);
    const replica = await start('runner');
    await input.append('a');
    await output.settlesAt(1);
    const restore = backUp(stage, output.log);
    await input.append('b');
    await output.settlesAt(2);

    await restore();
    if (refilled) await output.append('x');
    await input.append('c');

    await expectHalt(stage, replica.blocked);
    expect((await output.read()).map(({ value }) => value)).not.toContain('c3');
  });

  story(`a shard halts when its state has lost commits${andRefilled}`, async (stage) => {
    const { input, output, start, register } = await counter(stage);
    const witness = await start('witness');
    await input.append('a');
    await output.settlesAt(1);
    const restore = backUp(stage, register);
    await input.append('b');
    await output.settlesAt(2);

    witness.process.freeze();
    await restore();
    await input.append('c');
    // A replica that starts now never saw the lost step, and commits another in its place.
    if (refilled) await expectHalt(stage, (await start('newcomer')).blocked);
    witness.process.thaw();

    await expectHalt(stage, witness.blocked);
    expect(await output.read()).toMatchObject([{ value: 'a1' }, { value: 'b2' }]);
  });
}

story('a flipped bit is never served, and the error names the queue, partition and offset', async (stage) => {
  const queue = await stage.queue('events');
  await queue.append('a', 'b');
  await queue.append('c');
  stage.dismissCheckers();
  const { bytes } = stage.queueStore.cells.get(`log/${queue.log.id}`)!.blobs[1]!;

  for (let index = 1; index < bytes.length; index++) {
    bytes[index]! ^= 1;
    await expect(queue.read()).rejects.toMatchObject({
      code: 'CORRUPT',
      message: expect.stringMatching(/^Queue events, partition 0: .*offset 2 /),
    });
    bytes[index]! ^= 1;
  }
});
