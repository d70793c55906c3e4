// The benchmarks' job: for each of 1,000 keys, a count and the average of its last ten values.
import { defineHandler, defineQueue } from 'deadheat';

export interface Input {
  id: number;
  key: string;
  value: number;
  sentAt: number;
}

export interface Output {
  id: number;
  key: string;
  count: number;
  avg: number;
  sentAt: number;
}

const inputs = defineQueue<Input>('inputs');
const outputs = defineQueue<Output>('outputs');

export const average = defineHandler({
  name: 'average',
  inputs: [inputs],
  outputs: [outputs],
  hedge: Number(process.env.BENCH_HEDGE_MS ?? 0),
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
