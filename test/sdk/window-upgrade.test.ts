import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  aggregates,
  defineHandler,
  defineQueue,
  hoppingWindow,
  slidingWindow,
  type Windowed,
} from '../../packages/client/public.js';
import { testHandler } from '../../packages/testing/public.js';
import { hopsAround, windowsOf } from './batch-windows.js';

/** Each key's state, maps and timers, as release 0.2.0 left them after the first 200 events. */
const golden = JSON.parse(readFileSync(new URL('../golden/windows-0.2.0.json', import.meta.url), 'utf8'));
const [STORED, LATEST, GRACE] = [200, 198, 5];

const events = Array.from({ length: 500 }, (_, id) => ({
  id,
  key: id % 9 === 0 ? 'rare' : 'busy',
  timestamp: id - (id % 4 === 3 ? 3 : 0),
}));

const input = defineQueue<number>('input', { timestamps: 'any' });
const output = defineQueue<Windowed>('output', { timestamps: 'any' });
const aggregate = aggregates.all({ records: aggregates.count(), total: aggregates.sum() });
const common = { name: 'w', input, output, aggregate, grace: GRACE };
const slides = (size: number) => (timestamp: number) => [{ start: timestamp + 1 - size, end: timestamp + 1 }];

test.each([
  ['sliding', slidingWindow({ ...common, size: 150 }), slides(150)],
  ['hopping', hoppingWindow({ ...common, size: 151, hop: 3 }), (timestamp: number) => hopsAround(timestamp, 151, 3)],
  ['versioned', slidingWindow({ ...common, size: 40, stateVersion: 1, migrate: (same) => same }), slides(40)],
])(
  '%s windows that release 0.2.0 left open give the results of the batch computation',
  async (name, window, bounds) => {
    const job = await testHandler(
      defineHandler({
        name: window.name,
        stateShape: window.stateShape,
        stateVersion: window.stateVersion,
        migrate: window.migrate,
        inputs: [input],
        grace: GRACE,
        handle({ value }, ctx) {
          const { state, maps, timers } = golden[name][value];
          ctx.state = state;
          for (const map in maps) for (const [key, entry] of maps[map]) ctx.map(map).set(key, entry);
          for (const { name, at, time } of timers) ctx.timers.set(name, at, { time });
        },
        onTimer() {},
      }),
    );
    await job.send(
      input,
      golden[name].map(({ key }, value: number) => ({ key, value, timestamp: LATEST })),
    );
    await job.deploy(window);
    for (const { id, key, timestamp } of events.slice(STORED)) await job.send(input, { key, value: id, timestamp });
    await job.send(input, { key: 'end', value: 0, timestamp: 10_000 });

    const expected = windowsOf(events, ({ timestamp }) => bounds(timestamp))
      .filter(({ end }) => end > LATEST - GRACE)
      .map(({ key, start, end, ids }) => `${key} ${start} ${end} ${ids.length} ${ids.reduce((a, b) => a + b)}`);
    const results = job.records(output).map(({ key, value: { start, end, value } }) => {
      const { records, total } = value as Record<string, number>;
      return `${key} ${start} ${end} ${records} ${total}`;
    });
    expect(results.sort()).toEqual(expected.sort());
    expect(job.keys()).toEqual(['end']);
  },
);
