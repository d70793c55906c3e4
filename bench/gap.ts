import { setTimeout as sleep } from 'node:timers/promises';
import { partitionLogs, stateLogs } from '../packages/client/catalog-entries.js';
import { openConnection } from '../packages/client/connection.js';
import { rendezvous } from '../packages/protocol/partition.js';
import { openStore } from '../packages/store/open.js';
import type { StoreKind } from '../packages/store/url.js';
import { sql } from '../test/support/servers.js';
import { percentile, report } from './figures.js';
import { environmentOf, type Mode } from './job-queues.js';
import { JOB, type Rig, SINK_JOB, withCluster, withStore } from './rig.js';
import { followOutput, now, sendAtRate } from './workload.js';

const FAULTS = Number(process.env.BENCH_FAULTS ?? 20);
const WARM_MS = 15_000;
const WINDOW_MS = 300;
const SETTLE_MS = 200;
/** A restart begins after the window, since it would share this machine's cores with the survivors. */
const RESTART_AFTER_MS = 1.5 * WINDOW_MS;

interface Window {
  name: string;
  at: number;
}

/** The process whose loss should hurt most, for the nth fault. */
type PickVictim = (nth: number) => Promise<string>;

export async function gaps(store: StoreKind) {
  if (store === 'embedded') return;
  await storeAlone(store);
  await faultGaps(store, FAULTS);
  if (store === 'postgres') await handlerGaps(store, FAULTS, { hedge: 'auto' });
}

/** The longest silence in the committed output when a process that is doing the work is killed or frozen. */
export async function faultGaps(store: StoreKind, faults: number) {
  const ofHandler = await handlerGaps(store, faults, {});
  const ofSink = await withCluster(store, { restartAfterMs: RESTART_AFTER_MS, database: true }, async (rig) => {
    await rig.client.deploy(SINK_JOB);
    const stop = sendAtRate(rig.client, 1_000);
    const windows = await injectFaults(rig, { 'db-sink': leadingReplica(rig) }, faults);
    await checkSaved(rig, await stop());
    return reportGaps(`sink's commits, ${store}`, windows, await commitTimes(rig.databaseUrl));
  });
  return [...ofHandler, ...ofSink];
}

/** A hedge changes only what the loss of a runner costs, so only runners are then hurt. */
function handlerGaps(store: StoreKind, faults: number, mode: Mode) {
  return withCluster(store, { restartAfterMs: RESTART_AFTER_MS, env: environmentOf(mode) }, async (rig) => {
    await rig.client.deploy(JOB);
    const seenAt: number[] = [];
    const output = followOutput(rig.client, (_, at) => seenAt.push(at));
    const victims = { 'handler-runner': leadingReplica(rig), ...(!mode.hedge && (await preferredServices(rig))) };
    const stop = sendAtRate(rig.client, 1_000);
    const windows = await injectFaults(rig, victims, faults);
    await output.finish(await stop());
    return reportGaps(`handler's output${mode.hedge ? ` with hedge ${mode.hedge}` : ''}, ${store}`, windows, seenAt);
  });
}

/** The floor: one process makes a step's two commits in turn, beside a producer's, with no service and no fault. */
function storeAlone(kind: StoreKind) {
  return withStore(kind, false, async ({ storeUrl }) => {
    const store = await openStore(storeUrl, { namespace: 'queue', onProblem: console.error });
    const bytes = Buffer.alloc(300);
    const from = now() + WARM_MS / 3;
    const commitInTurn = async (cells: string[]) => {
      const doneAt: number[] = [];
      for (let version = 1; now() < from + FAULTS * WINDOW_MS; version++) {
        const commit = { version, head: bytes, puts: [{ number: version, bytes }], deletes: [] };
        for (const cell of cells) await store.commit(cell, version - 1, commit);
        doneAt.push(now());
      }
      return doneAt;
    };
    const [stepsAt] = await Promise.all([commitInTurn(['state', 'output']), commitInTurn(['input'])]);
    await store.close();
    const windows = Array.from({ length: FAULTS }, (_, nth) => ({ name: 'no fault', at: from + nth * WINDOW_MS }));
    reportGaps(`commits of the store alone, ${kind}`, windows, stepsAt);
  });
}

export async function commitTimes(databaseUrl: string): Promise<number[]> {
  const text =
    'select distinct extract(epoch from pg_xact_commit_timestamp(xmin))::float8 * 1000 as at from saved order by 1';
  return (await sql(databaseUrl, text)).map(({ at }) => at);
}

export async function checkSaved({ client, databaseUrl }: Pick<Rig, 'client' | 'databaseUrl'>, sent: number) {
  while ((await client.status()).deployments.find(({ kind }) => kind === 'sink')!.shards[0]!.lag !== 0) await sleep(50);
  const [saved] = await sql(databaseUrl, 'select count(*)::int as rows, count(distinct id)::int as ids from saved');
  if (saved.rows !== sent || saved.ids !== sent)
    throw new Error(`Not exactly once: ${sent} inputs gave ${saved.rows} rows.`);
}

async function replicasOf({ client }: Rig) {
  return (await client.status()).deployments[0]!.shards[0]!.replicas;
}

function leadingReplica(rig: Rig): PickVictim {
  return async () => {
    const before = await replicasOf(rig);
    await sleep(100);
    const lately = (await replicasOf(rig)).map(({ node, won }, index) => ({ node, won: won - before[index]!.won }));
    return lately.sort((a, b) => b.won - a.won)[0]!.node;
  };
}

/** The replicas that clients ask first. For queues, that of the input and that of the output take turns. */
async function preferredServices({ local }: Rig): Promise<Record<string, PickVictim>> {
  const { cluster } = await openConnection(local);
  cluster.close();
  const { catalog } = cluster;
  const preferred = ({ kind, id }: { kind: string; id: string }) =>
    rendezvous(
      id,
      catalog.all('node').filter(({ service }) => service === `${kind}-service`),
      ({ address }) => address,
    )[0]!.id;
  const queues = catalog.all('queue').flatMap(partitionLogs).map(preferred);
  return {
    'queue-service': async (nth) => queues[nth % queues.length]!,
    'state-service': async () => preferred(stateLogs(catalog.all('deployment')[0]!)[0]!),
  };
}

async function injectFaults(rig: Rig, victims: Record<string, PickVictim>, faults: number) {
  const windows: Window[] = [];
  const watch = async (name: string, fault = () => {}) => {
    await sleep(SETTLE_MS);
    windows.push({ name, at: now() });
    fault();
    await sleep(WINDOW_MS);
  };
  await sleep(WARM_MS);
  for (let nth = 0; nth < faults; nth++) await watch('no fault');
  for (const [service, pick] of Object.entries(victims)) {
    for (let nth = 0; nth < faults; nth++) {
      const frozen = await pick(nth);
      await watch(`${service} frozen`, () => rig.signal(frozen, 'SIGSTOP'));
      rig.signal(frozen, 'SIGCONT');
    }
  }
  for (const [service, pick] of Object.entries(victims)) {
    for (let nth = 0; nth < faults; nth++) {
      const killed = await pick(nth);
      await watch(`${service} killed`, () => rig.signal(killed, 'SIGKILL'));
      await recovered(rig);
    }
  }
  return windows;
}

/** Every process answers, none suspects another, and both replicas run. */
async function recovered({ client }: Rig) {
  for (;;) {
    await sleep(200);
    const { nodes, deployments } = await client.status();
    const running = deployments[0]!.shards[0]!.replicas.filter(({ up }) => up);
    if (running.length === 2 && nodes.every(({ up, problems }) => up && problems.length === 0)) return;
  }
}

export function longestGap(outputAt: readonly number[], from: number, to: number) {
  return outputAt.reduce(
    (gap, at, index) =>
      index > 0 && at > from && outputAt[index - 1]! < to ? Math.max(gap, at - outputAt[index - 1]!) : gap,
    0,
  );
}

function reportGaps(title: string, windows: Window[], outputAt: number[]) {
  const longest = (from: number, to: number) => longestGap(outputAt, from, to);
  console.log(`Longest gap in the ${title}:`);
  const medians = [...new Set(windows.map(({ name }) => name))].map((name) => {
    const found = windows.filter((window) => window.name === name).map(({ at }) => longest(at, at + WINDOW_MS));
    const medianMs = percentile(found, 0.5);
    report(`  ${name}`, { times: found.length, 'median ms': medianMs, 'worst ms': percentile(found, 1) });
    return { name, medianMs };
  });
  report('  at any time', { 'worst ms': percentile([longest(windows[0]!.at, Infinity)], 1) });
  return medians;
}
