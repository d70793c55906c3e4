// The benchmarks' job: for each of 1,000 keys, a count and the average of its last ten values.
import { defineHandler } from 'deadheat';
import { type Mode, queuesOf } from './job-queues.js';

export type { Input, Output } from './job-queues.js';

const mode: Mode = JSON.parse(process.env.BENCH_MODE ?? '{}');
const { inputs, outputs } = queuesOf(mode);

export const average = defineHandler({
  name: 'average',
  inputs: [inputs],
  outputs: [outputs],
  hedge: mode.hedge,
  state: () => ({ count: 0, last: [] as number[] }),
  handle({ value: { id, key, value, sentAt } }, ctx) {
    const { state } = ctx;
    state.count++;
    if (state.last.push(value) > 10) state.last.shift();
    let sum = 0;
    for (const one of state.last) sum += one;
    ctx.emit(outputs, { id, key, count: state.count, avg: sum / state.last.length, sentAt });
  },
});
