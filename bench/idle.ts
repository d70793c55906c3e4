// What a cluster costs while nothing arrives.
import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreKind } from '../packages/store/url.js';
import { upTo } from '../test/cluster/callers.js';
import { cpuMs, memoryMiB, printTable, type Row, timed } from './figures.js';
import { counter, fill, followCounts, moduleOf, pidsOf, queueOf, until } from './jobs.js';
import { withCluster } from './rig.js';

/** V8 collects and shrinks a heap some seconds after its thread has gone quiet. */
const SETTLE_MS = 25_000;
/** An idle shard reads its store once a minute. */
const MEASURE_MS = 60_000;
const CASES = [
  { name: 'One handler with one shard', handlers: 1, shards: 1 },
  { name: 'One handler with 256 shards', handlers: 1, shards: 256 },
  { name: '100 handlers with a shard each', handlers: 100, shards: 1 },
];

/** The clusters are deployed in turn, and then wait out the same minute. */
export async function idle(store: StoreKind) {
  let deployed = 0;
  const measure = ({ name, handlers, shards }: (typeof CASES)[number], turn: number) =>
    withCluster(store, {}, async (rig): Promise<Row> => {
      const jobs = upTo(handlers).map((at) => counter(`count${at}`, queueOf('in', shards), queueOf(`out${at}`)));
      await until(() => deployed === turn);
      const deploying = await timed(() => rig.deploy(moduleOf(...jobs)));
      deployed++;
      await until(() => deployed === CASES.length);
      await sleep(SETTLE_MS);
      const before = cpuMs(pidsOf(rig));
      const { ms } = await timed(() => sleep(MEASURE_MS));
      const row = {
        '': name,
        'CPU, % of a core': (100 * (cpuMs(pidsOf(rig)) - before)) / ms,
        'Memory (PSS), MiB': memoryMiB(pidsOf(rig), 'Pss'),
        'Deploying, s': deploying.ms / 1_000,
      };
      // They were idle, and not dead.
      const load = { records: 4 * shards, keys: 4 * shards, bytes: 20 };
      await fill(rig, 'in', load);
      for (const at of upTo(handlers)) await followCounts(rig, `out${at}`).finish(load.records);
      return row;
    });
  printTable(`Idle, all of Deadheat's processes together, ${store}`, await Promise.all(CASES.map(measure)));
}
