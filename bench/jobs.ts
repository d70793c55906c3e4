// What the matrix's parts share: jobs made to measure, their input, and the wait for their end.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { upTo } from '../test/cluster/callers.js';
import type { Rig } from './rig.js';

/** Large, so that each of many partitions still gets a fair batch. */
const CALL = { records: 50_000, bytes: 10_000_000 };

export const moduleOf = (...definitions: string[]) =>
  [
    "import { defineEffect, defineHandler, defineQueue, defineService, defineSink, sql } from 'deadheat';",
    ...definitions.map((definition, index) => `export const job${index} = ${definition};`),
  ].join('\n');

export const queueOf = (name: string, partitions = 1, backend?: string | string[]) =>
  `defineQueue('${name}', ${JSON.stringify({ partitions, backend })})`;

/** Counts each key's records, keeps the start of the last, and passes each on with its count. */
export const counter = (
  name: string,
  input: string,
  output: string,
  backend?: string | string[],
) => `((output) => defineHandler({
  name: '${name}', inputs: [${input}], outputs: [output], backend: ${JSON.stringify(backend)}, state: () => ({ count: 0 }),
  handle({ value: { pad } }, ctx) {
    ctx.state = { count: ctx.state.count + 1, pad: pad.slice(0, 100) };
    ctx.emit(output, { count: ctx.state.count, pad });
  },
}))(${output})`;

export interface Load {
  readonly records: number;
  readonly keys: number;
  /** Of a value, roughly. */
  readonly bytes: number;
}

/** The keys are scattered, so that a log's order is not theirs. */
export const keyOf = (index: number) => `key-${(index * 7_919) % 1_000_003}`;

/** The keys take turns, and `count` is the record's place among its key's. */
export function recordsOf({ keys, bytes }: Omit<Load, 'records'>, first: number, count: number) {
  const pad = 'x'.repeat(Math.max(0, bytes - '{"count":1,"pad":""}'.length));
  return upTo(count).map((index) => ({
    key: keyOf((first + index) % keys),
    value: { count: Math.floor((first + index) / keys) + 1, pad },
  }));
}

export async function fill({ client }: Rig, queue: string, load: Load) {
  const callRecords = Math.min(CALL.records, Math.ceil(CALL.bytes / load.bytes));
  for (let sent = 0; sent < load.records; sent += callRecords)
    await client.append(queue, recordsOf(load, sent, Math.min(callRecords, load.records - sent)));
}

export async function until(isDone: () => Promise<boolean> | boolean, everyMs = 10) {
  for (const deadline = performance.now() + 120_000; !(await isDone()); await sleep(everyMs))
    assert.ok(performance.now() < deadline, 'It did not finish in two minutes.');
}

export const untilHolds = ({ client }: Rig, queue: string, records: number) =>
  until(async () => (await client.describeQueue(queue)).records >= records);

/** Follows a counter's output, in which every key's counts must run 1, 2, 3 and so on. */
export function followCounts({ client }: Rig, queue: string) {
  const batches = client.consumeBatches<{ count: number }>(queue, { follow: true });
  const counts = new Map<string | null, number>();
  let seen = 0;
  return {
    async reach(records: number) {
      while (seen < records) {
        for (const { key, value } of (await batches.next()).value) {
          if (value.count !== (counts.get(key) ?? 0) + 1) assert.fail(`Not exactly once: ${key} has ${value.count}.`);
          counts.set(key, value.count);
          seen++;
        }
      }
    },
    async finish(records: number) {
      await this.reach(records);
      await batches.return(undefined);
      assert.equal((await client.describeQueue(queue)).records, records);
    },
  };
}

export const pidsOf = ({ local }: Pick<Rig, 'local'>, prefix = '') =>
  local.processes.filter(({ id }) => id.startsWith(prefix)).map(({ pid }) => pid!);
