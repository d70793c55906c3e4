import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, NewRecord, Queue } from '../packages/client/public.js';
import { plural } from '../packages/protocol/text.js';
import type { StoreKind } from '../packages/store/url.js';
import { cpuMs, report, round } from './figures.js';
import { environmentOf, type Mode, queuesOf } from './job-queues.js';
import { pidsOf } from './jobs.js';
import { JOB, withCluster } from './rig.js';
import { followOutput, inputRecords, now } from './workload.js';

const CALL_RECORDS = 2_000;
const CALLS_IN_FLIGHT = 4;
const AHEAD_RECORDS_MAX = 60_000;
const WARM_MS = 3_000;
const MEASURE_MS = 7_000;
const BACKLOG_RECORDS = { embedded: 4_000_000, postgres: 2_000_000, etcd: 1_000_000 };
/** A slow machine gets a smaller backlog. */
const FILL_MS_MAX = 10_000;
/** A shard for each runner, since only one replica of each does the work. */
export const HEDGED: Mode = { hedge: 'auto', shards: 2 };

/** Appends for as long as `more` says, and gives the number sent. */
export async function flood(
  client: Client,
  queue: string | Queue<unknown>,
  make: (first: number, count: number) => NewRecord[],
  more: (sent: number) => boolean | Promise<boolean>,
) {
  const inFlight: Promise<unknown>[] = [];
  let sent = 0;
  for (; await more(sent); sent += CALL_RECORDS) {
    if (inFlight.push(client.append(queue, make(sent, CALL_RECORDS))) > CALLS_IN_FLIGHT) await inFlight.shift();
  }
  await Promise.all(inFlight);
  return sent;
}

function nameOf({ hedge, shards = 1, binary }: Mode, store: StoreKind) {
  return [hedge ? `hedge ${hedge}` : 'racing', plural(shards, 'shard'), binary ? 'binary' : 'JSON', store].join(', ');
}

export async function throughput(store: StoreKind) {
  for (const mode of [{}, HEDGED]) await liveThroughput(store, mode);
  for (const mode of [{}, HEDGED]) await backlogThroughput(store, mode);
  if (store === 'embedded') await backlogThroughput(store, { ...HEDGED, binary: true });
}

/** The producer, both replicas and a checking consumer, all at once. */
export function liveThroughput(store: StoreKind, mode: Mode) {
  return withCluster(store, { env: environmentOf(mode) }, async ({ client }) => {
    await client.deploy(JOB);
    const [from, to] = [now() + WARM_MS, now() + WARM_MS + MEASURE_MS];
    let measured = 0;
    const count = (records: unknown[], seenAt: number) => {
      if (seenAt >= from && seenAt < to) measured += records.length;
    };
    const output = followOutput(client, count, mode);
    const sent = await flood(client, queuesOf(mode).inputs, inputRecords, async (sofar) => {
      while (sofar - output.check.seen > AHEAD_RECORDS_MAX && now() < to) await sleep(1);
      return now() < to;
    });
    await output.finish(sent);
    const rate = Math.round((1_000 * measured) / MEASURE_MS);
    report(`producer to consumer, ${nameOf(mode, store)}`, { 'records/s': rate });
  });
}

/** Committed outputs a second from input that is already stored, after the first fifth. */
export function backlogThroughput(store: StoreKind, mode: Mode) {
  return withCluster(store, { env: environmentOf(mode) }, async ({ client, local }) => {
    const { inputs } = queuesOf(mode);
    await client.createQueue(inputs);
    const filledAt = now() + FILL_MS_MAX;
    const total = await flood(
      client,
      inputs,
      inputRecords,
      (sent) => sent < BACKLOG_RECORDS[store] && now() < filledAt,
    );
    await client.deploy(JOB);
    const pids = pidsOf({ local });
    const reach = async (wanted: number) => {
      for (; ; await sleep(50)) {
        const { records } = await client.describeQueue('outputs');
        if (records >= wanted) return { records, at: now(), cpuMs: cpuMs(pids) };
      }
    };
    const [warm, done] = [await reach(total / 5), await reach(total)];
    await followOutput(client, undefined, mode).finish(total);
    const records = done.records - warm.records;
    const rate = Math.round((1_000 * records) / (done.at - warm.at));
    const cpu = round((1_000 * (done.cpuMs - warm.cpuMs)) / records);
    report(`backlog, ${nameOf(mode, store)}`, { 'records/s': rate, "µs of the services' CPU a record": cpu });
    return rate;
  });
}
