import { expect, test } from 'vitest';
import { CRAMPED } from './cramped.js';
import { runSeed } from './run-seed.js';
import { describeFailure, search } from './search.js';

const SECONDS = process.env.CI === 'true' ? 60 : 3;
/** A crowd costs seconds, so one must do. */
const CROWDS = { from: 9, seeds: 1 };
const TRACED_SEEDS = 12;

test.each([
  { sizes: 'shipped', cramped: false, share: 2 / 3 },
  { sizes: 'cramped', cramped: true, share: 1 / 3 },
])('every guarantee holds under simulated faults, with $sizes sizes', async ({ cramped, share }) => {
  const { failed } = await search({ seconds: SECONDS * share, patches: cramped ? CRAMPED : [] });
  expect(failed && describeFailure(failed, cramped)).toBeUndefined();
});

test('a grid of 50 runners converges after churn', async () => {
  const { failed } = await search({ workload: 'crowd', ...CROWDS });
  expect(failed && describeFailure(failed, false, 'crowd')).toBeUndefined();
});

test('a seed gives the same trace every time, in this process and in the command', async () => {
  const traces: (readonly string[])[] = [];
  await search({ seeds: TRACED_SEEDS, traces: true, onVerdict: ({ trace }) => traces.push(trace) });

  for (let seed = TRACED_SEEDS; seed >= 1; seed--) {
    const trace: string[] = [];
    await runSeed(seed, (line) => trace.push(line));
    expect(trace.length).toBeGreaterThan(50);
    expect(trace).toEqual(traces[seed - 1]);
  }
});
