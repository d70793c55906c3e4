import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Client, QueueRecord } from '../packages/client/public.js';
import type { StoreKind } from '../packages/store/url.js';
import { report } from './figures.js';
import { JOB, withCluster } from './rig.js';
import { flood } from './throughput.js';
import { lastRecord, PLAIN, PLAIN_IN_PAIRS, type WindowCase, windowCases } from './window-cases.js';
import { now } from './workload.js';

const WINDOW_JOBS = fileURLToPath(new URL('./window-jobs.ts', import.meta.url));
const RECORDS = Number(process.env.BENCH_RECORDS ?? 1_000_000);
const QUIET_MS = 2_000;
const PATIENCE_MS = 120_000;

/** Each kind of window and join on a backlog, beside the plain job on one of the same size. */
export async function windows(store: StoreKind) {
  const plain = await drain(store, JOB, PLAIN, {});
  report(`the plain keyed job, ${store}`, { 'records/s': plain });
  const plainInPairs = await drain(store, JOB, PLAIN_IN_PAIRS, {});
  report(`the same with a key for each pair, ${store}`, { 'records/s': plainInPairs });
  const wanted = new RegExp(process.env.BENCH_WINDOWS ?? '');
  for (const kind of Object.keys(windowCases(1)).filter((name) => wanted.test(name))) {
    for (const scale of [1, 10]) {
      const rate = await drain(store, WINDOW_JOBS, windowCases(scale)[kind]!, {
        BENCH_WINDOW: kind,
        BENCH_SCALE: String(scale),
      });
      const share = (of: number) => `${Math.round((100 * rate) / of)}%`;
      report(`${kind}${scale > 1 ? ', ten times as long' : ''}, ${store}`, {
        'records/s': rate,
        'of plain': share(plain),
        ...(kind.endsWith('join') && { 'of plain with such keys': share(plainInPairs) }),
      });
    }
  }
}

/** Input records a second, from the deployment until the last output is stored. */
function drain(store: StoreKind, job: string, { inputs, expected, weigh }: WindowCase, env: Record<string, string>) {
  return withCluster(store, { env }, async ({ client }) => {
    const each = RECORDS / Object.keys(inputs).length;
    for (const [queue, make] of Object.entries(inputs)) {
      await client.createQueue(queue);
      const some = (first: number, count: number) => Array.from({ length: count }, (_, index) => make(first + index));
      await flood(client, queue, some, (sent) => sent < each);
      if (job !== JOB) await client.append(queue, lastRecord(queue));
    }
    await client.deploy(job);
    const startedAt = now();
    const endedAt = await lastGrowth(client);

    let total = 0;
    for await (const records of client.consumeBatches('outputs'))
      for (const record of records) total += weigh(record as QueueRecord<never>);
    if (total !== expected(each)) throw new Error(`The outputs add up to ${total}, not ${expected(each)}.`);
    return Math.round((1_000 * RECORDS) / (endedAt - startedAt));
  });
}

/** When the output grew for the last time. Reading it meanwhile would take CPU from the job. */
async function lastGrowth(client: Client) {
  let last = { records: 0, at: now() };
  const isBehind = async () => (await client.status()).deployments[0]!.shards[0]!.lag !== 0;
  // Long windows are silent for a while, and the last ones close after the input has ended.
  for (let busyAt = now(); now() - Math.max(last.at, busyAt) < QUIET_MS; ) {
    if (now() - Math.max(last.at, busyAt) > QUIET_MS / 2 && (await isBehind())) busyAt = now();
    if (now() - last.at > PATIENCE_MS) throw new Error('The job has stalled.');
    await sleep(25);
    const { records } = await client.describeQueue('outputs');
    if (records > last.records) last = { records, at: now() };
  }
  return last.at;
}
