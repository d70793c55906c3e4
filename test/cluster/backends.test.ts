import { rmSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Client, connect } from '../../packages/client/public.js';
import { partitionOf } from '../../packages/protocol/partition.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { proxyFor } from '../support/proxy.js';
import { sql, tempFolder } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { http, valuesIn } from './callers.js';

describe.runIf(hasServer('postgres'))('a queue across two backends', () => {
  const records = [0, 1].map((value) => ({ key: [...'abcdef'].find((key) => partitionOf(key, 2) === value), value }));
  let far: string;
  let proxy: Awaited<ReturnType<typeof proxyFor>>;
  let cluster: TestCluster;
  let hasty: Client;

  beforeAll(async () => {
    far = await freshStoreUrl('postgres');
    proxy = await proxyFor(far);
    cluster = await startCluster({ runners: 1, stores: { far: proxy.url } });
    for (const name of ['partly', 'down']) await cluster.client.createQueue(name, { backend: ['default', 'far'] });
    hasty = await connect({ url: cluster.local.url, token: cluster.local.token, timeout: '2s' });
  });
  afterAll(() => hasty.close().then(cluster.stop).then(proxy.close));

  test('says what is stored when one takes no writes, and the same key completes the append', async () => {
    const locker = new pg.Client(far);
    await locker.connect();
    const tables = await sql(far, 'select relid::regclass::text as name from pg_stat_user_tables');
    await locker.query(`begin; lock ${tables.map(({ name }) => name)} in exclusive mode`);
    await expect(
      hasty.append('partly', records, { idempotencyKey: 'k' }).finally(() => locker.end()),
    ).rejects.toMatchObject({
      code: 'PARTLY_STORED',
      message: expect.stringMatching(/partitions 0 are stored. Partitions 1 failed.*same idempotency key/),
    });
    const again = await http(cluster.local, 'POST /v1/queues/partly/records', { records }, { 'idempotency-key': 'k' });
    expect(again.body.positions).toEqual([0, 1].map((partition) => ({ partition, offset: 0 })));
    expect(await valuesIn(cluster.client, 'partly')).toEqual([0, 1]);
  });

  test('names a store that is down to every kind of caller, and serves the other', async () => {
    onTestFinished(proxy.resume);
    proxy.dropReplies();
    proxy.cut();
    const down = {
      code: 'STORE_UNAVAILABLE',
      message: expect.stringMatching(/is unavailable.*Check that PostgreSQL is running/),
    };
    const [keyed, keyless, overHttp, printed] = await Promise.all([
      hasty.append('down', records, { idempotencyKey: 'k' }).catch((error) => error),
      hasty.append('down', records).catch((error) => error),
      http(cluster.local, 'GET /v1/queues/down/partitions/1/records'),
      cluster.cli(['consume', 'down', '--partition', '1']),
    ]);
    expect(keyed).toMatchObject(down);
    expect(keyless).toMatchObject({
      code: 'OUTCOME_UNKNOWN',
      message: expect.stringContaining('partitions 0 are stored'),
    });
    expect(overHttp).toMatchObject({ status: 503, body: down });
    expect(printed).toMatchObject({ code: 1, stderr: down.message });
    expect((await cluster.cli(['status'])).stdout).toMatch(/backend far: .*PostgreSQL/);

    proxy.resume();
    await cluster.client.append('down', records, { idempotencyKey: 'k' });
    expect(await valuesIn(cluster.client, 'down')).toEqual([0, 0, 1]);
  });
});

test("up refuses a backend's store that has been emptied", async () => {
  const wish = { data: tempFolder(), runners: 1, stores: { far: 'embedded' } };
  await (await startCluster(wish)).stop();
  for (const backend of ['far', 'default']) {
    rmSync(join(wish.data, 'stores', backend), { recursive: true });
    await expect(startCluster(wish)).rejects.toMatchObject({
      code: 'WRONG_STORE',
      message: expect.stringContaining(`backend ${backend}`),
    });
  }
});
