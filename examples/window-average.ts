// The job that `deadheat demo` runs. Deploy it yourself with `deadheat up --database default=postgres://… THIS_FILE`.
import { defineHandler, defineQueue, defineSink, sql } from 'deadheat';

export const WINDOW_MS = 200;
export const THRESHOLD = 150;

export interface Average {
  /** The input that was added to the window. */
  source: string;
  offset: number;
  time: number;
  count: number;
  average: number;
}

// Each queue and the handler's state can be on a store of its own.
const { DEMO_LEFT_STORE, DEMO_RIGHT_STORE, DEMO_STATE_STORE } = process.env;

export const left = defineQueue<number>('demo-left', { backend: DEMO_LEFT_STORE });
export const right = defineQueue<number>('demo-right', { backend: DEMO_RIGHT_STORE });
export const averages = defineQueue<Average>('demo-averages');

export const average = defineHandler({
  name: 'demo-average',
  inputs: [left, right],
  outputs: [averages],
  backend: DEMO_STATE_STORE,
  // The records have no key, so they all share one window.
  state: (): { time: number; value: number }[] => [],
  handle({ queue, offset, value }, ctx) {
    // Replicas differ in the time they read and the order they merge in. Only the winner's view is ever seen.
    const window = [...ctx.state.filter(({ time }) => time > ctx.now - WINDOW_MS), { time: ctx.now, value }];
    const sum = window.reduce((total, entry) => total + entry.value, 0);
    ctx.state = window;
    ctx.emit(averages, { source: queue, offset, time: ctx.now, count: window.length, average: sum / window.length });
  },
});

export const countCrowded = defineSink({
  name: 'demo-crowded',
  input: averages,
  setup: [
    sql`create table if not exists demo_counter (name text primary key, count bigint not null)`,
    sql`insert into demo_counter values ('crowded windows', 0) on conflict do nothing`,
  ],
  // An increment is not idempotent: one repeat or one loss would show in the total.
  write: ({ value }) =>
    value.count > THRESHOLD ? sql`update demo_counter set count = count + 1 where name = 'crowded windows'` : null,
});
