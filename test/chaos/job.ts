// events ─▶ roll ─▶ rolled ─▶ fold ─┬▶ folded (retention) ─▶ sink ─▶ folded_rows
//                                   └▶ latest (compacted) ─▶ sink ─▶ latest_rows
// Each handler keeps a running sum of its own random numbers. If one replica's output were ever stored beside
// another's state, the sums would not add up.
import { defineHandler, defineQueue, defineSink, sql } from 'deadheat';
import type { Folded, Rolled } from './checkers/pipeline.js';

const draw = (below: number) => Math.floor(Math.random() * below);

export const events = defineQueue<string>('events', { partitions: 3, backend: ['default', 'etcd', 'disk'] });
export const rolled = defineQueue<Rolled>('rolled', { partitions: 2, backend: ['etcd', 'default'] });
export const folded = defineQueue<Folded>('folded', {
  partitions: 3,
  backend: ['disk', 'default', 'etcd'],
  retention: '1s',
  segmentRecords: 20,
});
export const latest = defineQueue<string>('latest', {
  partitions: 3,
  backend: ['etcd', 'disk', 'default'],
  cleanup: 'compact',
  segmentRecords: 20,
  minDirtyRatio: 0.1,
  // Shorter than many faults, so that a following table has to rebuild itself.
  tombstoneRetention: '1s',
});

export const roll = defineHandler({
  name: 'roll',
  inputs: [events],
  outputs: [rolled],
  backend: ['etcd', 'disk', 'default'],
  state: () => ({ sum: 0 }),
  async handle({ value: id }, ctx) {
    if (draw(10) === 0) await new Promise((resolve) => setTimeout(resolve, draw(5)));
    const drawn = 1 + draw(1000);
    ctx.state.sum += drawn;
    ctx.emit(rolled, { id, drawn, sum: ctx.state.sum, clock: Date.now() });
  },
});

export const fold = defineHandler({
  name: 'fold',
  inputs: [rolled],
  outputs: [folded, latest],
  backend: ['default', 'etcd'],
  hedge: '20ms',
  state: () => ({ sum: 0 }),
  handle({ key, value: input }, ctx) {
    const drawn = 1 + draw(1000);
    ctx.state.sum += drawn;
    // Some keys change all the time, and others so seldom that a missed tombstone would still show at the end.
    const change = { key: `${key}/${draw(1 + draw(60))}`, value: draw(3) === 0 ? null : input.id };
    ctx.emit(folded, { input, drawn, sum: ctx.state.sum, clock: ctx.now, change });
    ctx.emit(latest, change.value, { key: change.key });
  },
});

// No constraint or upsert: a repeat must show as a second row.
export const saveFolded = defineSink({
  name: 'save-folded',
  input: folded,
  setup: [sql`create table if not exists folded_rows (serial bigserial, key text, json text)`],
  write: ({ key, value }) => sql`insert into folded_rows (key, json) values (${key}, ${JSON.stringify(value)})`,
});

export const saveLatest = defineSink({
  name: 'save-latest',
  input: latest,
  setup: [sql`create table if not exists latest_rows (serial bigserial, key text, json text)`],
  write: ({ key, value }) => sql`insert into latest_rows (key, json) values (${key}, ${JSON.stringify(value)})`,
});
