import { execFileSync } from 'node:child_process';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connect } from '../../packages/client/public.js';
import {
  AppendRequest,
  GetRecordsRequest,
  QueueServiceService as Queues,
} from '../../packages/protocol/generated/deadheat/v1/queue.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { grpc, grpcStream, http, upTo, valuesIn } from '../cluster/callers.js';
import { DocumentedHttp } from '../cluster/documented-http.js';
import { startCluster, type TestCluster } from '../support/cluster.js';

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster({ runners: 1, onLog() {} });
});
afterAll(() => cluster.stop());

test('every kind of subscriber gets a large batch in portions, with each record once and in order', async () => {
  const { client, local } = cluster;
  const values = upTo(4_000);
  await client.createQueue('portions');
  await client.append(
    'portions',
    values.map((value) => ({ value, headers: { a: 'b' } })),
  );
  const api = await DocumentedHttp.open(local);
  const wish = GetRecordsRequest.fromPartial({ queue: 'portions', limit: LIMITS.pageRecords });
  const subscription = grpcStream(local, Queues.subscribe, wish);
  const events = await api.events('GET /v1/queues/portions/events');
  const member = await api.events('POST /v1/queues/portions/groups/g/events');
  await member.next();
  const portionsOf: (() => Promise<{ value?: unknown }[]>)[] = [
    async () => (await subscription.next()).value!.records,
    async () => (await events.next()).data,
    async () => {
      const { id, data } = await member.next();
      await api.ok('POST /v1/queues/portions/groups/g/commit', { receipt: id });
      return data;
    },
  ];
  for (const next of portionsOf) {
    const portions = [await next()];
    while (portions.flat().length < values.length) portions.push(await next());
    expect(portions.length).toBeGreaterThan(2);
    expect(portions.flat().map(({ value }) => Number(value))).toEqual(values);
  }
});

test('subscribers that wait at one place all hear of the next record, also when the first of them has left', async () => {
  await cluster.client.createQueue('shared', { partitions: 2 });
  const api = await DocumentedHttp.open(cluster.local);
  const streams = [];
  for (const _ of upTo(3)) {
    streams.push(await api.events('GET /v1/queues/shared/events'));
    await streams.at(-1)!.next();
  }
  streams.shift()!.close();
  await cluster.client.append('shared', { value: 'news' });
  for (const { next } of streams) expect((await next()).data).toMatchObject([{ value: 'news' }]);
});

test('a request with too many records or objects is refused, and stores nothing', async () => {
  const { client, local } = cluster;
  await client.createQueue('many');
  const records = Array(LIMITS.requestItems + 10).fill({ value: 0 });
  const tooMany = { code: 'TOO_LARGE', message: expect.stringMatching(/at most 200,000 records/) };
  expect((await http(local, 'POST /v1/queues/many/records', { records })).body).toMatchObject(tooMany);
  const empty = { ...AppendRequest.create(), queue: 'many', records: records.fill({ headers: {} }) };
  await expect(grpc(local, Queues.append, empty)).rejects.toMatchObject(tooMany);
  const objects = await http(local, 'POST /v1/queues/many/records', `[${'[],'.repeat(LIMITS.jsonObjects)}0]`);
  expect(objects.body).toMatchObject({ code: 'TOO_LARGE', message: expect.stringMatching(/objects and arrays/) });
  expect(await valuesIn(client, 'many')).toEqual([]);
});

// A limit on the size of its files stands for a full disk, which only root could make.
test.runIf(process.platform === 'linux')(
  'a full store says so, is still read, and takes writes once it has room',
  async () => {
    const { client, local } = cluster;
    const { pid } = local.processes.find(({ id }) => id.startsWith('queue'))!;
    const limitFiles = (bytes: string) => execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${bytes}:`]);
    const hasty = await connect({ url: local.url, token: local.token, timeout: '1s' });
    const record = { value: 'x'.repeat(500_000) };
    await client.createQueue('full');
    await client.append('full', { value: 'before' });

    limitFiles('8192');
    const full = expect.stringMatching(/The store .* is full .*Free some space/);
    await Promise.all([
      expect(hasty.append('full', record, { idempotencyKey: 'k' })).rejects.toMatchObject({
        code: 'STORE_FULL',
        message: full,
      }),
      expect(hasty.append('full', record)).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN', message: full }),
    ]);
    await hasty.close();
    expect(await valuesIn(client, 'full')).toEqual(['before']);

    const patient = client.append('full', record, { idempotencyKey: 'k' });
    limitFiles('unlimited');
    await patient;
    expect(await valuesIn(client, 'full')).toEqual(['before', record.value]);
  },
);
