import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreKind } from '../packages/store/url.js';
import { askEtcd, sql } from '../test/support/servers.js';
import { memoryMiB, percentile, report, round } from './figures.js';
import { type Rig, withCluster } from './rig.js';
import { flood } from './throughput.js';
import { now } from './workload.js';

const MIB = 1_048_576;

const overKeys = (keys: number) => (first: number, count: number) =>
  Array.from({ length: count }, (_, index) => ({
    key: `sensor-${(first + index) % keys}`,
    value: { n: first + index },
  }));

async function timed<T>(run: () => Promise<T>) {
  const startedAt = now();
  return { result: await run(), ms: round(now() - startedAt) };
}

/** The queue is filled first, and then made a compacted one. */
async function fill({ client }: Rig, records: number, keys: number) {
  await client.createQueue('sensors');
  await flood(client, 'sensors', overKeys(keys), (sent) => sent < records);
}

async function compact({ client }: Rig) {
  await client.alterQueue('sensors', { cleanup: 'compact' }, { confirm: true });
  await client.cleanQueue('sensors');
}

async function timeTable({ client }: Rig, records: number, keys: number) {
  const { result, ms } = await timed(() => client.table<{ n: number }>('sensors'));
  const sensors = [...result].filter(([key]) => key !== 'probe');
  if (sensors.length !== keys || sensors.some(([, { n }]) => n < records - keys))
    throw new Error('The table is wrong.');
  return ms;
}

export async function compaction(store: StoreKind) {
  await withCluster(store, {}, async (rig) => {
    await fill(rig, 2_100_000, 12);
    const before = await timeTable(rig, 2_100_000, 12);
    const { ms } = await timed(() => compact(rig));
    report(`compact 2.1 million records, 12 keys, ${store}`, {
      ms,
      'ms for the table after': await timeTable(rig, 2_100_000, 12),
      before,
    });
  });
  if (store === 'embedded') await withCluster(store, {}, compactManyKeys);
}

async function compactManyKeys(rig: Rig) {
  await fill(rig, 10_000_000, 1_000_000);
  const pid = rig.local.processes.find(({ id }) => id === 'queue-default-1')!.pid!;
  let peakMiB = 0;
  const appendP99While = async (work: Promise<unknown>) => {
    const tookMs: Promise<number>[] = [];
    const probing = setInterval(
      () =>
        tookMs.push(timed(() => rig.client.append('sensors', { key: 'probe', value: { n: 0 } })).then(({ ms }) => ms)),
      2,
    );
    const sampling = setInterval(() => {
      peakMiB = Math.max(peakMiB, memoryMiB([pid], 'RssAnon'));
    }, 100);
    await work.finally(() => [probing, sampling].forEach(clearInterval));
    return percentile(await Promise.all(tookMs), 0.99);
  };
  await appendP99While(sleep(4_000));
  const idle = await appendP99While(sleep(10_000));
  const compacting = timed(() => compact(rig));
  const busy = await appendP99While(compacting);
  const figures = { ms: (await compacting).ms, 'MiB at most': peakMiB, 'ms append p99': busy, before: idle };
  report('compact 10 million records, a million keys', {
    ...figures,
    'ms for the table': await timeTable(rig, 10_000_000, 1_000_000),
  });
}

/** What the store itself takes on disk, while one queue with each policy is written without end. */
export function storage(store: StoreKind) {
  return withCluster(store, {}, async (rig) => {
    const { client } = rig;
    await client.createQueue('recent', { retention: '1s' });
    await client.createQueue('latest', { cleanup: 'compact', segmentRecords: 20_000 });
    const [sizes, value] = [[] as number[], 'x'.repeat(100)];
    for (let [round, sent] = [1, 0]; round <= 600; round++) {
      const records = Array.from({ length: 2_000 }, () => ({ key: `k${sent++ % 5_000}`, value }));
      await Promise.all([client.append('recent', records), client.append('latest', records), sleep(66)]);
      if (round % 100 === 0) sizes.push(Math.round((await storedBytes(store, rig)) / MIB));
    }
    report(`storage after each 46 MiB written, ${store}`, { MiB: sizes.join(' → ') });
  });
}

async function storedBytes(store: StoreKind, { storeUrl, local }: Rig): Promise<number> {
  if (store === 'embedded') return statSync(join(dirname(local.tokenFile), 'stores/default/queue/data.mdb')).size;
  if (store === 'postgres')
    return (await sql(storeUrl, 'select pg_database_size(current_database())::float8 as size'))[0].size;
  return Number((await askEtcd(new URL(storeUrl).host, 'maintenance/status')).dbSize);
}
