import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { QueueServiceService } from '../packages/protocol/generated/deadheat/v1/queue.js';
import { StateServiceService } from '../packages/protocol/generated/deadheat/v1/state.js';
import { UnaryCaller } from '../packages/runtime/grpc-client.js';
import type { StoreKind } from '../packages/store/url.js';
import { tempFolder } from '../test/support/servers.js';
import { percentile, report } from './figures.js';
import { checkSaved } from './gap.js';
import { type Rig, SINK_JOB, withCluster } from './rig.js';
import { flood } from './throughput.js';
import { inputRecords, now } from './workload.js';

const MEASURE_MS = 1_200;
const FILE_RECORDS = 500_000;

type Records = { key: string; value: unknown }[];

/** One way into the cluster. `read` gives the number of records in a queue. */
interface Door {
  append(queue: string, records: Records): Promise<unknown>;
  read(queue: string): Promise<number>;
  swap(key: string, version: number): Promise<boolean>;
}

function doorsOf({ client, local }: Rig, caller: UnaryCaller): Record<string, Door> {
  const grpc = (method, request) =>
    caller.call<object, never>(local.grpc, method, request, 30_000) as Promise<Record<string, never>>;
  const http = async (method: string, path: string, body?: unknown, headers = {}) => {
    const request = {
      method,
      body: JSON.stringify(body),
      headers: { ...headers, authorization: `Bearer ${local.token}` },
    };
    return (await fetch(`${local.url}/v1/${path}`, request)).json();
  };
  const paged = async (get: (from: number) => Promise<Record<string, never>>) => {
    let count = 0;
    for (let page = await get(0); (page.records as []).length > 0; page = await get(page.next))
      count += (page.records as []).length;
    return count;
  };
  return {
    SDK: {
      append: (queue, records) => client.append(queue, records),
      async read(queue) {
        let count = 0;
        for await (const records of client.consumeBatches(queue)) count += records.length;
        return count;
      },
      swap: async (key, version) => (await client.compareAndSwap(key, version, version)).swapped,
    },
    gRPC: {
      append(queue, records) {
        const plain = records.map(({ key, value }) => ({
          key,
          value: Buffer.from(JSON.stringify(value)),
          headers: {},
        }));
        return grpc(QueueServiceService.append, { queue, records: plain, idempotencyKey: '' });
      },
      read: (queue) =>
        paged((from) =>
          grpc(QueueServiceService.get, { queue, partition: 0, from, limit: 10_000, waitMs: 0, cursor: '' }),
        ),
      async swap(key, expectedVersion) {
        const request = { key, expectedVersion, value: Buffer.from('1'), entries: [], idempotencyKey: '' };
        return (await grpc(StateServiceService.compareAndSwap, request)).swapped;
      },
    },
    HTTP: {
      append: (queue, records) => http('POST', `queues/${queue}/records`, { records }),
      read: (queue) => paged((from) => http('GET', `queues/${queue}/partitions/0/records?from=${from}&limit=10000`)),
      async swap(key, version) {
        const condition = version === 0 ? { 'if-none-match': '*' } : { 'if-match': `"${version}"` };
        return (await http('PUT', `state/${key}`, 1, condition)).version === version + 1;
      },
    },
  };
}

/** One caller, one call after another. The first half warms up. */
async function repeat(call: (nth: number) => Promise<unknown>) {
  const tookMs: number[] = [];
  for (const end = now() + 2 * MEASURE_MS; now() < end; ) {
    const startedAt = now();
    if ((await call(tookMs.length)) === false) throw new Error('A swap with no rival lost.');
    tookMs.push(now() - startedAt);
  }
  const warm = tookMs.slice(tookMs.length >> 1);
  return {
    calls: tookMs.length,
    p50: percentile(warm, 0.5),
    perSecond: (1_000 * warm.length) / warm.reduce((sum, ms) => sum + ms),
  };
}

async function rateOf(records: number, run: () => Promise<number>) {
  const startedAt = now();
  const found = await run();
  if (found !== records) throw new Error(`Expected ${records} records and found ${found}.`);
  return Math.round((1_000 * records) / (now() - startedAt));
}

async function timeDoor({ client }: Rig, name: string, door: Door) {
  const queues = ['one', 'many', 'large'].map((shape) => `${name}-${shape}`) as [string, string, string];
  for (const queue of queues) await client.createQueue(queue);
  const [many, large] = [inputRecords(0, 5_000), [{ key: 'a', value: 'x'.repeat(500_000) }]];
  const one = await repeat((nth) => door.append(queues[0], inputRecords(nth, 1)));
  const batches = await repeat(() => door.append(queues[1], many));
  const big = await repeat(() => door.append(queues[2], large));
  report(`${name} append`, {
    'ms for one record': one.p50,
    'ms for one of 500 KB': big.p50,
    'records/s by the 5,000': Math.round(batches.perSecond * 5_000),
  });
  report(`${name} read`, { 'records/s': await rateOf(batches.calls * 5_000, () => door.read(queues[1])) });
  report(`${name} compare-and-swap`, { ms: (await repeat((version) => door.swap(name, version))).p50 });
}

async function timeCli({ client, cli }: Rig) {
  await client.createQueue('cli');
  const file = join(tempFolder(), 'records.jsonl');
  writeFileSync(
    file,
    inputRecords(0, FILE_RECORDS)
      .map(({ value }) => JSON.stringify(value))
      .join('\n'),
  );
  const produce = await rateOf(
    FILE_RECORDS,
    async () => JSON.parse((await cli(['produce', 'cli', file, '--key', 'key', '--json'])).stdout).records,
  );
  const consume = await rateOf(FILE_RECORDS, async () => (await cli(['consume', 'cli'])).stdout.split('\n').length - 1);
  const { p50 } = await repeat(() => cli(['produce', 'cli'], '1\n'));
  report('CLI, start-up included', {
    'records/s produce': produce,
    'records/s consume': consume,
    'ms for one record': p50,
  });
}

async function timeSink(rig: Rig) {
  await rig.client.createQueue('inputs');
  const sent = await flood(rig.client, 'inputs', inputRecords, (sofar) => sofar < 200_000);
  report('sink, an insert a record, racing', {
    'records/s': await rateOf(sent, () =>
      rig.client
        .deploy(SINK_JOB)
        .then(() => checkSaved(rig, sent))
        .then(() => sent),
    ),
  });
}

export function interfaces(store: StoreKind) {
  return withCluster(store, { database: true }, async (rig) => {
    console.log(`Through each interface, ${store}:`);
    const caller = new UnaryCaller(rig.local.token);
    for (const [name, door] of Object.entries(doorsOf(rig, caller))) await timeDoor(rig, name, door);
    caller.close();
    await timeCli(rig);
    await timeSink(rig);
  });
}
