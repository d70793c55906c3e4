import { describe, expect, onTestFinished, test } from 'vitest';
import { CATALOG_LOG } from '../../packages/client/catalog.js';
import { Client } from '../../packages/client/client.js';
import { Cluster } from '../../packages/client/cluster.js';
import type { Connection } from '../../packages/client/connection.js';
import { claimBackend } from '../../packages/grid/backend-identity.js';
import { HOUR_MS } from '../../packages/protocol/duration.js';
import { REGISTER_POLICY } from '../../packages/protocol/policy.js';
import type { Transport } from '../../packages/protocol/ports.js';
import type { StoreKind } from '../../packages/store/url.js';
import { hasServer, STORE_KINDS } from '../support/stores.js';
import { startClockedServer } from './clocked-server.js';
import { COMPACTED_OFFSETS, collect, offsetsOf, range, sensorReadings } from './records.js';

async function sensorsOn(kind: StoreKind) {
  const { clock, world, server, call, stop } = await startClockedServer(kind);
  await call(CATALOG_LOG, 'create', REGISTER_POLICY);
  const transport: Transport = { send: (_address, request, onReply) => server.handle(request, onReply) };
  const cluster = new Cluster({ world, transport, root: ['here'], proxied: true, patienceMs: 60_000 });
  const client = new Client({ cluster } as Connection);
  onTestFinished(() => client.close().then(stop));
  await claimBackend(cluster, 'queue', 'default', 'store');
  await client.createQueue('sensors', { segmentRecords: 500 });
  await client.append('sensors', sensorReadings(clock.now));
  return {
    clock,
    client,
    cleaner: server.cleaner,
    clean: async () => (await client.cleanQueue('sensors')).removedRecords,
    look: async () => (await client.describeQueue('sensors', { scan: true })).partitions[0]!,
    records: () => collect(client.consume('sensors')),
  };
}

const COMPACTION = { cleanup: 'compact', minDirtyRatio: 0.1, segmentAge: '1h' } as const;

describe.for(STORE_KINDS)('twelve sensors on %s', (kind) => {
  const onThisStore = test.runIf(hasServer(kind));

  onThisStore('retention of 30 days leaves 1,002 records of one key', async () => {
    const { client, clean, look, records } = await sensorsOn(kind);
    expect(await clean()).toBe(0);
    expect((await look()).segments.map(({ records }) => records)).toEqual([500, 500, 500, 500, 2]);

    await client.alterQueue('sensors', { retention: '30d' }, { confirm: true });
    expect(await clean()).toBe(1_000);
    expect(await look()).toMatchObject({ records: 1_002, keys: 1, start: 1_000 });
    expect(offsetsOf(await records())).toEqual(range(1_000, 2_002));
  });

  onThisStore('compaction keeps all twelve keys, and a tombstone takes one away for good', async () => {
    const { clock, client, clean, look, records } = await sensorsOn(kind);
    await client.alterQueue('sensors', COMPACTION, { confirm: true });
    expect(await clean()).toBe(1_988);
    expect(await look()).toMatchObject({ records: 14, keys: 12, start: 0 });
    expect(offsetsOf(await records())).toEqual(COMPACTED_OFFSETS);

    await client.append('sensors', { key: 's11', value: null });
    clock.now += HOUR_MS - 1;
    expect(await clean()).toBe(0);
    clock.now += 1;
    await client.append('sensors', { key: 's07', value: 2_003 });
    expect(await clean()).toBe(3);
    const tombstones = [{ key: 's11', offset: 2_002, leftMs: 24 * HOUR_MS }];
    expect(await look()).toMatchObject({ records: 13, keys: 11, start: 0, tombstones });

    clock.now += 24 * HOUR_MS - 1;
    await clean();
    expect((await look()).tombstones).toMatchObject([{ key: 's11', leftMs: 1 }]);
    clock.now += 1;
    await clean();
    expect(await look()).toMatchObject({ keys: 11, start: 0, tombstones: [] });
    expect((await records()).map(({ key }) => key)).not.toContain('s11');
    expect((await client.table('sensors')).size).toBe(11);
  });

  onThisStore('the background cleaner comes to the same records unasked', async () => {
    const { clock, client, cleaner, look } = await sensorsOn(kind);
    cleaner.start();
    await client.alterQueue('sensors', COMPACTION, { confirm: true });
    await expect.poll(look).toMatchObject({ records: 14, keys: 12, start: 0, dirtyRatio: 0 });

    await client.append('sensors', { key: 's11', value: null });
    clock.now += HOUR_MS;
    await client.append('sensors', { key: 's07', value: 2_003 });
    await expect.poll(look).toMatchObject({ records: 13, keys: 11, tombstones: [{ leftMs: 24 * HOUR_MS }] });

    clock.now += 24 * HOUR_MS;
    await client.append('sensors', { key: 's07', value: 2_004 });
    await expect.poll(look).toMatchObject({ keys: 11, tombstones: [] });
  });
});
