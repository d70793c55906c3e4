// The HTTP API's reads, and the client's reads of state, on a small and a large job.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreKind } from '../packages/store/url.js';
import { http, upTo } from '../test/cluster/callers.js';
import { latencies, memoryMiB, report, round } from './figures.js';
import { type Rig, withCluster } from './rig.js';

const JOB = `import { defineHandler, defineQueue } from 'deadheat';
export const keep = defineHandler({
  name: 'keep', inputs: [defineQueue('in', { partitions: 4 })], state: () => '',
  handle(record, ctx) { ctx.state = record.value; },
});`;
const VALUE = 'v'.repeat(90);
const STALLED_READERS = 20;

/** Scattered, so that the log's order is not the keys'. */
const keyOf = (index: number) => `user-${(index * 7_919) % 1_000_003}`;

export async function httpReads(store: StoreKind, sizes = [1_000, 1_000_000]) {
  for (const keys of sizes) {
    await withCluster(store, {}, async (rig) => {
      const say = (name: string, figures: Record<string, number>) =>
        report(`${store}, ${keys.toLocaleString('en')} keys: ${name}`, figures);
      await fill(rig, keys);
      const body = async (request: string, sent?: unknown) => {
        const { status, body, text } = await http(rig.local, request, sent);
        assert.ok(status === 200 || body.code === 'CONFIRMATION_NEEDED', text);
        return body;
      };
      const state = '/v1/deployments/keep/state';
      const passes = keys > 10_000 ? 3 : 50;

      say(
        'client.state',
        await timed(500, async (at) => assert.equal(await rig.client.state('keep', keyOf(at)), VALUE)),
      );
      say(
        'GET state/KEY',
        await timed(500, async (at) => assert.equal((await body(`GET ${state}/${keyOf(at)}`)).state, VALUE)),
      );
      for (const path of [`${state}?key=user-0`, `${state}?limit=100`, '/v1/queues/in/table?key=user-0']) {
        const read = async () => assert.equal((await body(`GET ${path}`)).entries[0].key, 'user-0');
        say(`GET ${path.split('/').at(-1)}`, await timed(passes, read));
      }
      say('reset, preview', await timed(20, () => body('POST /v1/deployments/keep/reset', { to: 0, state: 'keep' })));
      say('GET a deployment', await timed(100, () => body('GET /v1/deployments/keep')));

      say('events', await rate(keys, () => countEvents(rig)));
      const before = gatewayMiB(rig);
      const stalled = await Promise.all(upTo(STALLED_READERS).map(() => openEvents(rig, true)));
      await sleep(2_000);
      say(`${STALLED_READERS} stalled readers`, { 'MiB more in the gateway': gatewayMiB(rig) - before });
      for (const response of stalled) response.destroy();
    });
  }
}

async function fill({ client, deploy }: Rig, keys: number) {
  await deploy(JOB);
  for (let first = 0; first < keys; first += 10_000) {
    const records = upTo(Math.min(10_000, keys - first)).map((index) => ({ key: keyOf(first + index), value: VALUE }));
    await client.append('in', records);
  }
  while ((await client.status()).deployments[0]!.shards.some(({ lag }) => lag !== 0)) await sleep(100);
}

async function timed(count: number, call: (index: number) => Promise<unknown>) {
  const times: number[] = [];
  for (const index of upTo(count)) {
    const startedAt = performance.now();
    await call(index);
    times.push(performance.now() - startedAt);
  }
  return latencies(times);
}

async function rate(expected: number, count: () => Promise<number>) {
  const startedAt = performance.now();
  assert.equal(await count(), expected);
  const ms = performance.now() - startedAt;
  return { ms: round(ms), 'a second': Math.round((1_000 * expected) / ms) };
}

async function openEvents({ local: { url, token } }: Rig, follow: boolean): Promise<IncomingMessage> {
  const request = get(`${url}/v1/queues/in/events?follow=${follow}`, { headers: { authorization: `Bearer ${token}` } });
  return (await once(request, 'response'))[0];
}

async function countEvents(rig: Rig) {
  let count = 0;
  for await (const line of createInterface({ input: await openEvents(rig, false) }))
    if (line.startsWith('data: [')) count += JSON.parse(line.slice('data: '.length)).length;
  return count;
}

function gatewayMiB({ local }: Rig) {
  return memoryMiB([local.processes.find(({ id }) => id.startsWith('gateway'))!.pid!], 'RssAnon');
}
