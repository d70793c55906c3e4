// Ten times what a cluster can take, through every door, with subscribers of which some never read.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreKind } from '../packages/store/url.js';
import { upTo } from '../test/cluster/callers.js';
import { memoryMiB, report, round } from './figures.js';
import { Callers, type Door, PARTITIONS, QUEUE, RECORDS_A_CALL } from './overload-callers.js';
import { type Rig, withCluster } from './rig.js';

const SECONDS = Number(process.env.OVERLOAD_SECONDS ?? 300);
const FACTOR = 10;
const MEMORY_MIB_MAX = 512;
const CAPACITY_MS = 4_000;
/** The subscribers begin so much before the flood. */
const JOINING_MS = 3_000;
const STEADY_CALLS = 8;
/** For each door. What falls due while so many are unanswered is held back, as the cluster has slowed its producer. */
const CALLS_IN_FLIGHT_MAX = 1_000;
const SUBSCRIBERS = { Subscribe: 430, events: 430, polls: 100, Exchange: 40 };
const STALLING_OF_TEN = 3;

const JOB = `import { defineHandler, defineQueue } from 'deadheat';
export const count = defineHandler({
  name: 'count', inputs: [defineQueue('${QUEUE}', { partitions: ${PARTITIONS} })], state: () => 0,
  handle(record, ctx) { ctx.state += 1; },
});`;

/** Each call has a key of its own, which is its index here. */
type Outcomes = (string | undefined)[];

export function overload(store: StoreKind) {
  return withCluster(store, {}, async (rig) => {
    const say = (name: string, figures: Record<string, number | string>) =>
      report(`overload, ${store}: ${name}`, figures);
    await rig.deploy(JOB);
    const [producers, subscribers] = [new Callers(rig), new Callers(rig)];
    const [outcomes, memory] = [[] as Outcomes, watchMemory(rig)];
    const doors = Object.entries(producers.doors).map(([name, door]) => ({ name, send: noting(door, outcomes) }));

    const callsASecond = await capacityOf(doors.map(({ send }) => send));
    say('what it can take', { 'records a second': Math.round(callsASecond * RECORDS_A_CALL) });

    const until = performance.now() + JOINING_MS + 1_000 * SECONDS;
    const audiences = Object.entries(SUBSCRIBERS).map(([name, count]) => ({
      name,
      figures: subscribe(subscribers.subscriptions[name]!, count, until),
    }));
    await sleep(JOINING_MS);
    void sleep(until - performance.now() + 10).then(() => subscribers.close());
    const offers = await Promise.all(
      doors.map(({ send }) => offer(send, (FACTOR * callsASecond) / doors.length, until)),
    );
    producers.close();
    for (const [index, { name }] of doors.entries()) say(`calls by ${name}, ${SECONDS} s`, offers[index]!);
    for (const { name, figures } of audiences) say(`subscribers by ${name}`, figures());

    const checked = await checkStored(rig, outcomes);
    const peaks = memory.stop();
    for (const { id, whole, unmapped } of peaks)
      say(`peak of ${id}`, { 'MiB resident': whole, 'MiB without mapped files': unmapped });
    say('read back', { 'acknowledged records': checked, lost: 0 });
    const over = peaks.filter(({ whole }) => whole > MEMORY_MIB_MAX);
    assert.deepEqual(over, [], `No process may pass ${MEMORY_MIB_MAX} MiB.`);
  });
}

function noting(door: Door, outcomes: Outcomes) {
  return async () => {
    const key = outcomes.push(undefined) - 1;
    const outcome = await door(String(key));
    outcomes[key] = outcome;
    return outcome;
  };
}

/** In calls a second, with no subscribers, from producers that wait for each answer. The first half warms it up. */
async function capacityOf(doors: (() => Promise<string>)[]) {
  const [from, until] = [performance.now() + CAPACITY_MS / 2, performance.now() + CAPACITY_MS];
  let calls = 0;
  const produce = async (send: () => Promise<string>) => {
    while (performance.now() < until) {
      assert.equal(await send(), 'stored');
      if (performance.now() > from) calls++;
    }
  };
  await Promise.all(doors.flatMap((send) => upTo(STEADY_CALLS).map(() => produce(send))));
  return (1_000 * calls) / (performance.now() - from);
}

/** Calls fall due at a steady rate, whatever becomes of the earlier ones. */
async function offer(send: () => Promise<string>, callsASecond: number, until: number) {
  const counts: Record<string, number> = { offered: 0, 'held back': 0, stored: 0 };
  const count = (outcome: string) => {
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  };
  let inFlight = 0;
  for (const startedAt = performance.now(); performance.now() < until; await sleep(10)) {
    for (
      const due = (callsASecond * (performance.now() - startedAt)) / 1_000;
      counts.offered! < due;
      count('offered')
    ) {
      if (inFlight === CALLS_IN_FLIGHT_MAX) {
        count('held back');
        continue;
      }
      inFlight++;
      void send().then((outcome) => {
        inFlight--;
        count(outcome);
      });
    }
  }
  while (inFlight > 0) await sleep(10);
  return counts;
}

/** One whose connection ends comes back. */
function subscribe(open: Callers['subscriptions'][string], count: number, until: number) {
  const subscribers = upTo(count).map((index) => ({ stalls: index % 10 < STALLING_OF_TEN, bytes: 0, cuts: 0 }));
  for (const one of subscribers) {
    const heard = (bytes: number) => {
      one.bytes += bytes;
    };
    void (async () => {
      for (;;) {
        await open({ stalls: one.stalls, heard }).catch(() => {});
        if (performance.now() > until) return;
        one.cuts++;
        await sleep(100);
      }
    })();
  }
  const readers = subscribers.filter(({ stalls }) => !stalls);
  return () => ({
    'never read': count - readers.length,
    read: readers.length,
    'MiB each at least': round(Math.min(...readers.map(({ bytes }) => bytes)) / 1_048_576),
    'on average': round(readers.reduce((sum, { bytes }) => sum + bytes, 0) / readers.length / 1_048_576),
    'readers cut off': readers.reduce((sum, { cuts }) => sum + cuts, 0),
  });
}

/** Every acknowledged call must be there whole and once, and no refused one at all. Gives the records of the former. */
async function checkStored({ client }: Rig, outcomes: Outcomes) {
  const found = new Uint32Array(outcomes.length);
  for await (const records of client.consumeBatches(QUEUE)) for (const { key } of records) found[Number(key)]!++;
  for (const [key, outcome] of outcomes.entries()) {
    const allowed = outcome === 'stored' ? [RECORDS_A_CALL] : outcome === 'OVERLOADED' ? [0] : undefined;
    const fits = allowed?.includes(found[key]!) ?? found[key]! <= RECORDS_A_CALL;
    assert.ok(fits, `Call ${key} ended as ${outcome}, and the queue has ${found[key]} of its records.`);
  }
  return RECORDS_A_CALL * outcomes.filter((outcome) => outcome === 'stored').length;
}

/** The kernel keeps the peak of the whole. The part without mapped files is sampled. A process that dies fails the run. */
function watchMemory({ local }: Rig) {
  const peaks = local.processes.map(({ id, pid }) => ({ id, pid: pid!, unmapped: 0 }));
  const timer = setInterval(() => {
    for (const peak of peaks) peak.unmapped = Math.max(peak.unmapped, memoryMiB([peak.pid], 'RssAnon'));
  }, 50).unref();
  return {
    stop() {
      clearInterval(timer);
      return peaks.map(({ id, pid, unmapped }) => ({ id, unmapped, whole: memoryMiB([pid], 'VmHWM') }));
    },
  };
}
