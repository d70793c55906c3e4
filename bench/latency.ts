import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreKind } from '../packages/store/url.js';
import { latencies, memoryMiB, report } from './figures.js';
import { pidsOf } from './jobs.js';
import { JOB, withCluster } from './rig.js';
import { followOutput, now, sendAtRate } from './workload.js';

const RATE = 1_000;
/** At a few hundred steps a second, V8 takes this long to compile the hot code of seven processes. */
const WARM_MS = 20_000;
const MEASURE_MS = 30_000;

/** From a record's scheduled send time until a consumer has its committed output. */
export function latency(store: StoreKind) {
  return withCluster(store, {}, async ({ client, local }) => {
    await client.deploy(JOB);
    const from = now() + WARM_MS;
    const tookMs: number[] = [];
    const output = followOutput(client, (records, seenAt) => {
      for (const { value } of records) if (value.sentAt >= from) tookMs.push(seenAt - value.sentAt);
    });
    const stop = sendAtRate(client, RATE);
    await sleep(WARM_MS + MEASURE_MS);
    await output.finish(await stop());
    const MiB = memoryMiB(pidsOf({ local }), 'Pss');
    const figures = { ...latencies(tookMs), MiB };
    report(`latency at 1,000 records/s, ${store}`, figures);
    return figures;
  });
}
