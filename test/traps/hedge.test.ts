import { expect } from 'vitest';
import type { NodeEntry } from '../../packages/client/catalog-entries.js';
import { install } from '../sim/world/deployment.js';
import { counterModule } from './counter.js';
import { type Stage, story } from './stage.js';

/** Two runners with `hedge: 'auto'`. Each record takes `recordMs`, and `runs` counts them by runner. */
async function twins(stage: Stage, recordMs: number) {
  const { input, output, handler } = await counterModule(stage);
  const deployment = await install(stage, handler());
  const runs = { one: 0, two: 0 };
  await stage.admin.catalog.update((edit) => {
    for (const id of Object.keys(runs))
      edit.set('node', id, { id, service: 'handler-runner', host: id, labels: {} } as NodeEntry);
  });
  const start = (name: keyof typeof runs) => {
    const work = () => {
      runs[name]++;
      return stage.sim.sleep(recordMs);
    };
    return stage.replica(name, handler({ hedge: 'auto' }, work), deployment);
  };
  const send = async (rounds: number) => {
    for (let round = 0; round < rounds; round++) await input.append('r').then(() => stage.sim.sleep(2 * recordMs));
  };
  return { runs, start, send, input, output };
}

for (const recordMs of [2, 100]) {
  story(`hedge: 'auto' learns that a step takes ${recordMs} ms, and takes over in a few times that`, async (stage) => {
    const { runs, start, send, input, output } = await twins(stage, recordMs);
    const [favourite] = [await start('one'), await start('two')];
    await send(80);
    Object.assign(runs, { one: 0, two: 0 });
    await send(40);
    expect(runs).toEqual({ one: 40, two: 0 });

    favourite.process.freeze();
    const frozenAt = stage.sim.now;
    await input.append('r');
    while (output.head.end < 121) await stage.sim.sleep(1);
    expect(stage.sim.now - frozenAt).toBeLessThan(5 * (recordMs + 2));
  });
}

story("with hedge: 'auto' a shard's favourite takes the work back from its twin", async (stage) => {
  const { runs, start, send } = await twins(stage, 2);
  await start('two');
  await send(10);
  await start('one');
  await send(200);
  Object.assign(runs, { one: 0, two: 0 });
  await send(40);
  expect(runs).toEqual({ one: 40, two: 0 });
});
