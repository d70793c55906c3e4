import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreKind } from '../packages/store/url.js';
import { newAuthority } from '../test/support/certificates.js';
import { latencies, report } from './figures.js';
import { JOB, withCluster } from './rig.js';
import { flood } from './throughput.js';
import { followOutput, inputRecords, now, sendAtRate } from './workload.js';

const RATE = 1_000;
const WARM_MS = 15_000;
const LATENCY_MS = 10_000;
const FLOOD_RECORDS = 2_000_000;

/** The same job without TLS and with mutual TLS. The store's own connection has none in either. */
export async function tlsCost(store: StoreKind) {
  const authority = newAuthority();
  for (const tls of [undefined, { ca: authority.ca, ...authority.issue(), mutual: true }]) {
    await withCluster(store, { tls }, async ({ client }) => {
      await client.deploy(JOB);
      const from = now() + WARM_MS;
      const tookMs: number[] = [];
      const output = followOutput(client, (records, seenAt) => {
        if (seenAt > from + LATENCY_MS) return;
        for (const { value } of records) if (value.sentAt >= from) tookMs.push(seenAt - value.sentAt);
      });
      const stop = sendAtRate(client, RATE);
      await sleep(WARM_MS + LATENCY_MS);
      const paced = await stop();

      const floodedAt = now();
      const more = (first: number, count: number) => inputRecords(paced + first, count);
      const flooded = await flood(client, 'inputs', more, (sent) => sent < FLOOD_RECORDS);
      await output.finish(paced + flooded);
      const rate = Math.round((1_000 * flooded) / (now() - floodedAt));
      report(`${tls ? 'mutual TLS' : 'no TLS'}, ${store}`, { ...latencies(tookMs), 'records/s': rate });
    });
  }
}
