import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Gateway } from '../../packages/client/gateway.js';
import type { QueueOptions } from '../../packages/client/public.js';
import * as wire from '../../packages/protocol/generated/deadheat/v1/queue.js';
import { bearer, dial, UnaryCaller } from '../../packages/runtime/grpc-client.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { COMPACTED_OFFSETS, collect, jsonLines, offsetsOf, range, sensorReadings } from './records.js';

const service = wire.QueueServiceService;
let cluster: TestCluster;
let grpcAddress: string;
let caller: UnaryCaller;

beforeAll(async () => {
  cluster = await startCluster({ runners: 1 });
  grpcAddress = (await new Gateway(cluster.local).directions()).grpc;
  caller = new UnaryCaller(cluster.local.token);
});
afterAll(() => {
  caller.close();
  return cluster.stop();
});

const grpc = (method, request) => caller.call<unknown, never>(grpcAddress, method, request, 30_000);
const grpcGet = (request): Promise<wire.GetRecordsResponse> =>
  grpc(service.get, wire.GetRecordsRequest.create(request));

async function http(path: string, body?: unknown) {
  const response = await fetch(`${cluster.local.url}/v1/queues/${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${cluster.local.token}`, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  return { status: response.status, ...(await response.json()) };
}

async function* grpcSubscribe(request): AsyncGenerator<wire.StoredRecord> {
  const channel = dial(grpcAddress);
  const { path, requestSerialize, responseDeserialize } = service.subscribe;
  const [message, metadata] = [wire.GetRecordsRequest.create(request), bearer(cluster.local.token)];
  const stream = channel.makeServerStreamRequest(path, requestSerialize, responseDeserialize, message, metadata);
  try {
    for await (const { records } of stream) yield* records;
  } finally {
    stream.on('error', () => {}).cancel();
    channel.close();
  }
}

async function sensors(queue: string, options: QueueOptions = {}) {
  await cluster.client.createQueue(queue, { segmentRecords: 500, ...options });
  await cluster.client.append(queue, sensorReadings(Date.now()));
}

const recordsIn = async (queue: string) => (await cluster.client.describeQueue(queue)).records;
const run = (line: string, input = '') => cluster.cli(line.split(' '), input);

describe('the cleaner', () => {
  test('runs by itself, for both policies', async () => {
    await sensors('own-retention', { retention: '30d' });
    await sensors('own-compaction', { cleanup: 'compact' });
    await expect.poll(() => recordsIn('own-retention')).toBe(1_002);
    await expect.poll(() => recordsIn('own-compaction')).toBe(14);
  });

  test('waits for the dirty ratio, unless the most lag is up or it is asked', async () => {
    const { client } = cluster;
    for (const queue of ['asked', 'lagging']) {
      await client.createQueue(queue, { cleanup: 'compact', segmentRecords: 10 });
      await client.append(
        queue,
        range(0, 100).map((value) => ({ key: `k${value}`, value })),
      );
      await client.cleanQueue(queue);
      await client.append(
        queue,
        range(0, 10).map((value) => ({ key: `k${value}`, value })),
      );
    }
    await client.alterQueue('lagging', { maxCompactionLag: 1 });
    await expect.poll(() => recordsIn('lagging')).toBe(100);

    const { stdout } = await run('queue clean asked');
    expect(stdout).toMatch(/^Removed 10 records \([\d.]+ B\) from queue asked, which has 100 left\n$/);
    expect((await run('queue clean asked')).stdout).toContain('Only closed segments are cleaned');
  });

  test('keeps a queue near its retention size', async () => {
    const { client } = cluster;
    await run('queue create sized --retention-bytes 40KiB');
    for (const _ of range(0, 200)) await client.append('sized', { value: 'x'.repeat(1_000) });
    const bytes = async () => (await client.describeQueue('sized')).partitions[0]!.bytes;
    await expect.poll(bytes).toBeLessThan(52 * 1_024);
    expect(await bytes()).toBeGreaterThanOrEqual(40 * 1_024);
  });
});

describe('queue describe', () => {
  test('shows segments, records, keys, bytes, dirty ratio, tombstones and holds', async () => {
    const { client } = cluster;
    await run('queue create shown --cleanup compact --segment-records 2 --tombstone-retention 12h');
    await client.seekGroup('shown', 'audit', 'earliest');
    const values = { a: 1, b: null, c: 3, d: null, e: 5 };
    await client.append(
      'shown',
      Object.entries(values).map(([key, value]) => ({ key, value })),
    );
    await client.seekGroup('shown', 'audit', 2);
    expect((await run('queue clean shown')).stdout).toContain('Held back by group audit');

    const lines = (await run('queue describe shown')).stdout.replace(/ +/g, ' ').replace(/^ /gm, '');
    expect(lines).toContain('Queue shown: 5 records, 3 keys, json');
    expect(lines).toContain('Compaction: at a dirty ratio of 0.5, tombstones stay 12h');
    expect(lines).toMatch(/RECORDS KEYS SIZE SEGMENTS DIRTY RATIO\n0 default 0 5 5 3 \d+ B 3 0\.5\d\n/);
    expect(lines).toMatch(/\n0 0 2 2 .* closed\n0 2 4 2 .* closed\n0 4 5 1 .* active\n/);
    expect(lines).toContain('TIME LEFT\n0 1 "b" 12h\n0 3 "d" not yet compacted');
    expect(lines).toContain('HOLDS CLEANING BACK\n0 group audit 2 3 yes');

    const expected = { keys: 3, partitions: [{ segmentCount: 3, tombstoneCount: 2, holds: [{ holdsBack: true }] }] };
    expect(JSON.parse((await run('queue describe shown --json')).stdout)).toMatchObject(expected);
    expect(await grpc(service.describeQueue, { queue: 'shown', scan: true })).toMatchObject(expected);
    expect(await grpc(service.cleanQueue, { queue: 'shown' })).toMatchObject({ heldBy: ['group audit'] });
  });
});

describe('a compacted queue', () => {
  const refusal = { code: 'INVALID_VALUE', message: expect.stringContaining('a record needs one') };

  test('refuses a record without a key, however it comes', async () => {
    const { client } = cluster;
    await client.createQueue('keyed', { cleanup: 'compact' });
    await expect(client.append('keyed', [{ key: 'a', value: 1 }, { value: 2 }])).rejects.toMatchObject(refusal);
    await expect(client.pushAt('keyed', { partition: 0, offset: 0 }, { value: 1 })).rejects.toMatchObject(refusal);
    const request = wire.AppendRequest.create({ queue: 'keyed', records: [{ value: Buffer.from('1') }] });
    await expect(grpc(service.append, request)).rejects.toMatchObject(refusal);
    expect(await http('keyed/records', { records: [{ value: 1 }] })).toMatchObject({ status: 400, ...refusal });
    expect(await run('produce keyed', '1\n')).toMatchObject({ code: 1, stderr: refusal.message });
    expect(await recordsIn('keyed')).toBe(0);
  });

  test('refuses one from emit, also when it became compacted under a running handler', async () => {
    const { client } = cluster;
    await cluster.deploy(`
      import { defineHandler, defineQueue } from 'deadheat';
      const out = defineQueue('emit-out');
      export const relay = defineHandler({
        name: 'relay', inputs: [defineQueue('emit-in')], outputs: [out], replicas: 1,
        handle: ({ value }, ctx) => ctx.emit(out, value),
      });`);
    onTestFinished(() => client.undeploy('relay', { purge: true }));
    await client.append('emit-in', { key: 'a', value: 1 });
    await expect.poll(() => recordsIn('emit-out')).toBe(1);
    await client.alterQueue('emit-out', { cleanup: 'compact' });
    await client.append('emit-in', { value: 2 });
    const blocked = async () => (await client.status()).deployments[0]!.shards[0]!.replicas[0]!.blocked;
    await expect.poll(blocked).toMatchObject({ message: refusal.message });
    expect(await recordsIn('emit-out')).toBe(1);
  });
});

describe('holes are stepped over', () => {
  beforeAll(async () => {
    await sensors('holes', { cleanup: 'compact' });
    await cluster.client.cleanQueue('holes');
  });

  test('by the client and the command line', async () => {
    const offsets = async (options) => offsetsOf(await collect(cluster.client.consume('holes', options)));
    expect(await offsets({})).toEqual(COMPACTED_OFFSETS);
    expect(await offsets({ group: 'holes' })).toEqual(COMPACTED_OFFSETS);
    expect(await offsets({ from: 990 })).toEqual(COMPACTED_OFFSETS.slice(2));
    expect(await offsets({ from: { timestamp: Date.now() - 3_600_000 } })).toEqual([1_999, 2_000, 2_001]);
    expect(offsetsOf(jsonLines((await run('consume holes')).stdout))).toEqual(COMPACTED_OFFSETS);
  });

  test.for([
    ['gRPC Get', (from: number) => grpcGet({ queue: 'holes', from, limit: 3 })],
    ['HTTP', (from: number) => http(`holes/partitions/0/records?from=${from}&limit=3`)],
  ] as const)('by %s', async ([, get]) => {
    const pages = [await get(0)];
    while (pages.at(-1).next < 2_002) pages.push(await get(pages.at(-1).next));
    expect(pages.map(({ records }) => records.length)).toEqual([3, 3, 3, 3, 2]);
    expect(offsetsOf(pages.flatMap(({ records }) => records))).toEqual(COMPACTED_OFFSETS);
  });

  test('by gRPC Subscribe', async () => {
    const offsets: number[] = [];
    for await (const { offset } of grpcSubscribe({ queue: 'holes', from: 1 })) if (offsets.push(offset) === 14) break;
    expect(offsets).toEqual(COMPACTED_OFFSETS);
  });

  test('by a handler', async () => {
    await cluster.deploy(`
      import { defineHandler, defineQueue } from 'deadheat';
      const seen = defineQueue('holes-seen');
      export const stepper = defineHandler({
        name: 'stepper', inputs: [defineQueue('holes', { cleanup: 'compact' })], outputs: [seen], replicas: 1,
        handle: ({ offset }, ctx) => ctx.emit(seen, offset),
      });`);
    const seen = async () => (await collect(cluster.client.consume('holes-seen'))).map(({ value }) => value);
    await expect.poll(seen).toEqual(COMPACTED_OFFSETS);
  });
});

describe('a reader without a hold', () => {
  test('is told that retention has passed it', async () => {
    await sensors('expired', { retention: '30d' });
    await cluster.client.cleanQueue('expired');
    const told = { code: 'RECORDS_EXPIRED', message: expect.stringContaining('Read from 1000.') };
    await expect(collect(cluster.client.consume('expired', { from: 999 }))).rejects.toMatchObject(told);
    await expect(grpcGet({ queue: 'expired', from: 0 })).rejects.toMatchObject(told);
    await expect(collect(grpcSubscribe({ queue: 'expired', from: 0 }))).rejects.toThrow('Read from 1000.');
    expect(await http('expired/partitions/0/records?from=0')).toMatchObject({ status: 410, ...told });
    expect(await run('consume expired --from 0')).toMatchObject({ code: 1, stdout: '', stderr: told.message });
    expect((await grpcGet({ queue: 'expired' })).records[0]!.offset).toBe(1_000);
  });

  test('is told that it may have missed a tombstone', async () => {
    const { client } = cluster;
    await client.createQueue('missed', { cleanup: 'compact', segmentRecords: 1, tombstoneRetention: 0 });
    await client.append('missed', { key: 'a', value: 1 });
    const { cursor } = await grpcGet({ queue: 'missed' });
    const paused = client.consume('missed', { follow: true });
    await paused.next();
    // A follower reads one page ahead. This record is that page.
    await client.append('missed', { key: 'b', value: 2 });
    await client.append('missed', { key: 'a', value: null });
    await expect.poll(() => client.cleanQueue('missed').then(() => recordsIn('missed'))).toBe(1);

    await expect(collect(paused)).rejects.toMatchObject({ code: 'RESYNC' });
    await expect(grpcGet({ queue: 'missed', cursor })).rejects.toMatchObject({ code: 'RESYNC' });
    expect(await http(`missed/partitions/0/records?cursor=${cursor}`)).toMatchObject({ status: 410, code: 'RESYNC' });
    expect(offsetsOf((await grpcGet({ queue: 'missed' })).records)).toEqual([1]);
  });
});

describe('changes that destroy data', () => {
  test('a retention names the records and keys that would go, and needs --yes', async () => {
    await sensors('altered');
    const { code, stderr } = await run('queue alter altered --retention 30d');
    expect(code).toBe(1);
    expect(stderr).toContain('This would remove 1,000 records from queue altered.');
    expect(stderr).toContain(
      '11 keys would vanish altogether: "s01", "s02", "s03", "s04", "s05", "s06", "s08", "s09", "s10", "s11", "s12".',
    );
    expect(stderr).toMatch(/--cleanup compact.*--yes/s);
    const request = wire.AlterQueueRequest.create({ queue: 'altered', settings: { retentionBytes: 1 } });
    await expect(grpc(service.alterQueue, request)).rejects.toMatchObject({ code: 'CONFIRMATION_NEEDED' });
    expect(await cluster.client.cleanQueue('altered')).toMatchObject({ removedRecords: 0 });

    expect(await run('queue alter altered --retention 365d')).toMatchObject({ code: 0 });
    expect(await run('queue alter altered --retention 30d --yes')).toMatchObject({ code: 0 });
    await expect.poll(() => recordsIn('altered')).toBe(1_002);
    expect(await run('queue alter altered --retention forever')).toMatchObject({ code: 0 });
  });

  test('compaction counts the records that it would supersede', async () => {
    await sensors('to-compact');
    const { code, stderr } = await run('queue alter to-compact --cleanup compact');
    expect(code).toBe(1);
    expect(stderr).toContain('This would remove 1,990 records from queue to-compact.\nNo key would vanish.');
    const request = { queue: 'to-compact', settings: { cleanup: ['compact'] }, confirm: true };
    await grpc(service.alterQueue, wire.AlterQueueRequest.create(request));
    await expect.poll(() => recordsIn('to-compact')).toBe(14);
    expect((await run('queue alter to-compact --retention 30d')).stderr).toContain('a retention would do nothing');
    expect((await run('queue alter to-compact --cleanup both --retention 30d')).stderr).toContain(
      '11 keys would vanish',
    );
  });

  test('deleting a queue needs --yes only if it has records', async () => {
    await sensors('doomed');
    expect(await run('queue delete doomed')).toMatchObject({ code: 1, stderr: expect.stringMatching(/2,002.*--yes/) });
    await expect(grpc(service.deleteQueue, { queue: 'doomed', confirm: false })).rejects.toMatchObject({
      code: 'CONFIRMATION_NEEDED',
    });
    expect(await run('queue delete doomed --yes')).toMatchObject({ code: 0 });
    await cluster.client.createQueue('doomed');
    expect(await run('queue delete doomed')).toMatchObject({ code: 0 });
    expect(await cluster.client.listQueues()).not.toContain('doomed');
  });

  test('the number of partitions is fixed, with the reason', async () => {
    await cluster.client.createQueue('fixed', { partitions: 2 });
    const { code, stderr } = await run('queue alter fixed --partitions 3 --segment-records 7 --yes');
    expect(code).toBe(1);
    expect(stderr).toContain('keeps its 2 partitions. Keys would move');
    expect((await cluster.client.describeQueue('fixed')).settings!.segmentRecords).not.toBe(7);
  });
});
