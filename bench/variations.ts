// A counting handler, with one thing at a time varied that the headline job holds still.
import type { StoreKind } from '../packages/store/url.js';
import { upTo } from '../test/cluster/callers.js';
import { proxyFor } from '../test/support/proxy.js';
import { cpuMs, percentile, printTable, type Row, timed } from './figures.js';
import { counter, fill, followCounts, moduleOf, pidsOf, queueOf, recordsOf } from './jobs.js';
import { type Rig, withCluster, withStore } from './rig.js';

const LONE_RECORDS = 60;
const BASE = { records: 1_000_000, keys: 1_000, bytes: 20, shards: 1, chain: 1, backend: 'default' };
const CASES: Record<string, Partial<typeof BASE>> = {
  'The base: a million records of 20 bytes, 1,000 keys, one shard': {},
  '100,000 records': { records: 100_000 },
  'One hot key': { keys: 1 },
  '100,000 keys': { keys: 100_000 },
  'A million keys': { keys: 1_000_000 },
  '10,000 records of 5 KB': { records: 10_000, bytes: 5_000 },
  '100 records of 500 KB': { records: 100, bytes: 500_000 },
  '25 shards': { shards: 25 },
  '256 shards': { shards: 256 },
  'A chain of five handlers, 200,000 records': { records: 200_000, chain: 5 },
  'PostgreSQL on loopback, 300,000 records': { records: 300_000, backend: 'near' },
  'The same 2 ms away': { records: 300_000, backend: 'far' },
};

async function measure(rig: Rig, name: string, load: typeof BASE): Promise<Row> {
  const { client } = rig;
  const { records, shards, chain, backend } = load;
  const [input, output] = [`${name}-0`, `${name}-${chain}`];
  const queue = (link: number) => queueOf(`${name}-${link}`, shards, backend);
  await client.createQueue(input, { partitions: shards, backend });
  await fill(rig, input, load);
  await rig.deploy(moduleOf(...upTo(chain).map((at) => counter(`${name}-${at}`, queue(at), queue(at + 1), backend))));

  const outputs = followCounts(rig, output);
  const before = cpuMs(pidsOf(rig));
  const { ms } = await timed(() => outputs.reach(records));
  const usedMs = cpuMs(pidsOf(rig)) - before;
  const loneMs: number[] = [];
  for (let next = records; next < records + LONE_RECORDS; next++) {
    const [record] = recordsOf(load, next, 1);
    loneMs.push((await timed(() => Promise.all([client.append(input, record!), outputs.reach(next + 1)]))).ms);
  }
  await outputs.finish(records + LONE_RECORDS);
  for (const link of upTo(chain)) await client.undeploy(`${name}-${link}`);
  return {
    'Backlog, s': ms / 1_000,
    'Records/s': (1_000 * records) / ms,
    "The cluster's CPU, µs each": (1_000 * usedMs) / records,
    'A lone record, p50 ms': percentile(loneMs, 0.5),
  };
}

export function variations(store: StoreKind) {
  return withStore('postgres', true, async ({ storeUrl: near, databaseUrl }) => {
    const far = await proxyFor(databaseUrl, 1);
    await withCluster(store, { stores: { near, far: far.url } }, async (rig) => {
      const rows: Row[] = [];
      for (const [name, change] of Object.entries(CASES).filter(([name]) => name.match(process.env.BENCH_CASE ?? '')))
        rows.push({ '': name, ...(await measure(rig, `case${rows.length}`, { ...BASE, ...change })) });
      printTable(`From deploying until a consumer has the whole backlog's output, racing, ${store}`, rows);
    }).finally(far.close);
  });
}
