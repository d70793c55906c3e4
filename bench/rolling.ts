import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type Client, connect } from 'deadheat';
import type { StoreKind } from '../packages/store/url.js';
import { report, round, timed } from './figures.js';
import { Fleet } from './fleet.js';
import { checkSaved, commitTimes, longestGap } from './gap.js';
import { withStore } from './rig.js';
import { Callers, IDLE_QUEUE, PLAIN_QUEUE } from './rolling-callers.js';
import { followOutput, now, sendAtRate } from './workload.js';

const JOB = fileURLToPath(new URL('./rolling-job.ts', import.meta.url));
const PACE = {
  rate: 1_000,
  warmMs: Number(process.env.BENCH_WARM_MS ?? 10_000),
  pauseMs: Number(process.env.BENCH_PAUSE_MS ?? 0),
};

/** The longest silence in a handler's output and a sink's commits while each process in turn is restarted. */
export async function rolling(store: StoreKind) {
  if (store === 'embedded') return;
  await withStore(store, true, async ({ storeUrl, databaseUrl }) => {
    const { turns, seenAt, callers } = await restartInTurn(storeUrl, databaseUrl, PACE);
    const committedAt = await commitTimes(databaseUrl);
    console.log(`Longest gap in a rolling restart, ${store}:`);
    for (const { name, from, to, ...figures } of turns) {
      const [handler, sink] = [seenAt, committedAt].map((times) => round(longestGap(times, from, to)));
      report(`  ${name}`, { "ms in the handler's output": handler!, "ms in the sink's": sink!, ...figures });
    }
    report('  requests beside the records', { made: callers.made, failed: callers.failures.length });
    for (const failure of new Set(callers.failures)) console.log(`    ${failure}`);
  });
}

/** Restarts every process under load, and throws unless each record has come out exactly once. */
export async function restartInTurn(storeUrl: string, databaseUrl: string, pace: typeof PACE) {
  const fleet = await Fleet.plan(storeUrl, databaseUrl);
  try {
    await Promise.all(fleet.ids.map((id) => fleet.start(id)));
    const { url, token } = fleet.gateways[0]!;
    const client = await connect({ url, token });
    return await underLoad(fleet, client, databaseUrl, pace).finally(() => client.close());
  } finally {
    await Promise.all(fleet.ids.map((id) => fleet.stop(id)));
  }
}

async function underLoad(fleet: Fleet, client: Client, databaseUrl: string, { rate, warmMs, pauseMs }: typeof PACE) {
  await client.deploy(JOB);
  for (const queue of [PLAIN_QUEUE, IDLE_QUEUE]) await client.createQueue(queue);
  const seenAt: number[] = [];
  const output = followOutput(client, (_, at) => seenAt.push(at));
  const stopSending = sendAtRate(client, rate);
  const callers = new Callers(client, fleet);
  await sleep(warmMs);

  const turns = [{ name: 'no restart', from: now() - warmMs / 3, to: now() }];
  for (const id of fleet.ids) {
    const from = now();
    const [stop, start] = [await timed(() => fleet.stop(id)), await timed(() => fleet.start(id))];
    await Promise.all([callers.balanced(fleet), sleep(pauseMs)]);
    const figures = { 'ms to stop': Math.round(stop.ms), 'ms to be ready': Math.round(start.ms) };
    turns.push({ name: id, from, to: now(), ...figures });
  }

  const [sent] = await Promise.all([stopSending(), callers.stop()]);
  await output.finish(sent);
  await checkSaved({ client, databaseUrl }, sent);
  const { records } = (await client.status()).queues.find(({ name }) => name === PLAIN_QUEUE)!;
  if (records !== callers.appended && callers.failures.length === 0)
    throw new Error(`Not exactly once: ${callers.appended} plain appends gave ${records} records.`);
  return { turns, seenAt, callers };
}
