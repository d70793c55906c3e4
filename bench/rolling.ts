import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type Client, connect } from 'deadheat';
import type { StoreKind } from '../packages/store/url.js';
import { report, round, timed } from './figures.js';
import { Fleet } from './fleet.js';
import { checkSaved, commitTimes, longestGap } from './gap.js';
import { withStore } from './rig.js';
import { Callers, IDLE_QUEUE, PLAIN_QUEUE } from './rolling-callers.js';
import type { LoadResult } from './rolling-load.js';
import { now } from './workload.js';

const JOB = fileURLToPath(new URL('./rolling-job.ts', import.meta.url));
const PACE = {
  rate: 1_000,
  warmMs: Number(process.env.BENCH_WARM_MS ?? 15_000),
  pauseMs: Number(process.env.BENCH_PAUSE_MS ?? 0),
};

/** The longest silence in a handler's output and a sink's commits while each process in turn is restarted. */
export async function rolling(store: StoreKind) {
  if (store === 'embedded') return;
  await withStore(store, true, async ({ storeUrl, databaseUrl }) => {
    const { turns, seenAt, ranAt, callers } = await restartInTurn(storeUrl, databaseUrl, PACE);
    const committedAt = await commitTimes(databaseUrl);
    console.log(`Longest gap in a rolling restart, ${store}:`);
    for (const { name, from, to, ...figures } of turns) {
      const [handler, sink, load] = [seenAt, committedAt, ranAt].map((times) => round(longestGap(times, from, to)));
      report(`  ${name}`, {
        "ms in the handler's output": handler!,
        "ms in the sink's": sink!,
        'ms in the producer itself': load!,
        ...figures,
      });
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
  const finishLoad = await startLoad(fleet, rate);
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

  const [{ sent, ...times }] = await Promise.all([finishLoad(), callers.stop()]);
  await checkSaved({ client, databaseUrl }, sent);
  const { records } = (await client.status()).queues.find(({ name }) => name === PLAIN_QUEUE)!;
  if (records !== callers.appended && callers.failures.length === 0)
    throw new Error(`Not exactly once: ${callers.appended} plain appends gave ${records} records.`);
  return { turns, callers, ...times };
}

/** Gives what stops it, and waits until all that it sent has come out. */
async function startLoad({ gateways, token }: Fleet, rate: number) {
  const child = fork(new URL('./rolling-load.ts', import.meta.url), [String(rate)], {
    execArgv: ['--import', 'tsx', '--max-semi-space-size=4'],
    env: { ...process.env, DEADHEAT_URL: gateways[0]!.url, DEADHEAT_TOKEN: token },
  });
  const failed = once(child, 'exit').then(() => Promise.reject(new Error('The producer or consumer has failed.')));
  const answer = () => Promise.race([once(child, 'message'), failed]);
  await answer();
  return async (): Promise<LoadResult> => {
    child.send('stop', () => {});
    const [result] = await answer();
    child.disconnect();
    return result;
  };
}
