// Every feature through every interface that has it, from one caller.
import assert from 'node:assert/strict';
import type { StoreKind } from '../packages/store/url.js';
import { DOORS, type Door } from './doors.js';
import { printTable, type Row, timed } from './figures.js';
import { counter, fill, keyOf, moduleOf, queueOf, recordsOf, untilHolds } from './jobs.js';
import { type Rig, withCluster } from './rig.js';

const REPEAT_MS = 350;
const STORED = { records: 100_000, keys: 100_000, bytes: 70 };
const FIRST_VALUE = recordsOf(STORED, 0, 1)[0]!.value;
const JOB = moduleOf(
  counter('count', queueOf('stored'), queueOf('counted')),
  "defineService({ name: 'echo', placement: { total: 1 }, start: () => ({ echo: (value) => value }) })",
);

/** `name` is a new, empty queue, and a name for anything else that must be new. */
type Measure = (door: Required<Door>, name: string, rig: Rig) => Promise<number>;

/** One call after another. The median is of the later half, as the first warms up. */
async function repeat(call: (nth: number) => Promise<unknown>) {
  const tookMs: number[] = [];
  for (const end = performance.now() + REPEAT_MS; performance.now() < end; )
    tookMs.push((await timed(() => call(tookMs.length))).ms);
  const warm = tookMs.slice(tookMs.length >> 1).sort((a, b) => a - b);
  return { calls: tookMs.length, ms: warm[warm.length >> 1]! };
}

const medianMs = async (call: (nth: number) => Promise<unknown>) => (await repeat(call)).ms;

const appending =
  (count: number, bytes: number, method: 'append' | 'appendOnce' = 'append'): Measure =>
  async (door, name, { client }) => {
    const records = recordsOf({ keys: 1_000, bytes }, 0, count);
    const { calls, ms } = await repeat((nth) => door[method](name, records, `${nth}`));
    assert.equal((await client.describeQueue(name)).records, calls * count);
    return count === 1 ? ms : (1_000 * count) / ms;
  };

async function storedPerSecond(read: () => Promise<number>) {
  const { result, ms } = await timed(read);
  assert.equal(result, STORED.records);
  return (1_000 * result) / ms;
}

const FEATURES: [feature: string, needs: keyof Door, measure: Measure][] = [
  ['Append 20 bytes, ms', 'append', appending(1, 20)],
  ['The same with an idempotency key, ms', 'appendOnce', appending(1, 20, 'appendOnce')],
  ['Append 5 KB, ms', 'append', appending(1, 5_000)],
  ['Append 500 KB, ms', 'append', appending(1, 500_000)],
  ['Append 5,000 at a time, records/s', 'append', appending(5_000, 70)],
  [
    'Push at an offset, ms',
    'pushAt',
    (door, name) => medianMs(async (nth) => assert.ok(await door.pushAt(name, nth, [{ key: 'a', value: nth }]))),
  ],
  ['Read a queue, records/s', 'read', (door) => storedPerSecond(() => door.read('stored'))],
  [
    'Read in a group, records/s',
    'readInGroup',
    (door, name) => storedPerSecond(() => door.readInGroup('stored', name, STORED.records)),
  ],
  ['Read a table, keys/s', 'table', (door) => storedPerSecond(() => door.table('stored'))],
  ['Compare-and-swap, ms', 'swap', (door, name) => medianMs(async (nth) => assert.ok(await door.swap(name, nth)))],
  [
    'Read a register, ms',
    'register',
    async (door, name) => {
      await door.swap(name, 0);
      return medianMs(async () => assert.equal(await door.register(name), 0));
    },
  ],
  [
    "Read a key of a handler's state, ms",
    'state',
    (door) => medianMs(async (nth) => assert.deepEqual(await door.state('count', keyOf(nth)), FIRST_VALUE)),
  ],
  ['Read all of that state, keys/s', 'states', (door) => storedPerSecond(() => door.states('count'))],
  [
    'Call a service, ms',
    'call',
    (door) => medianMs(async (nth) => assert.equal(await door.call('echo', 'echo', nth), nth)),
  ],
];

export function interfaces(store: StoreKind) {
  return withCluster(store, {}, async (rig) => {
    await rig.deploy(JOB);
    await fill(rig, 'stored', STORED);
    await untilHolds(rig, 'counted', STORED.records);
    const rows = FEATURES.map(([feature]): Row => ({ '': feature }));
    for (const [doorName, open] of Object.entries(DOORS)) {
      const door = open(rig);
      for (const [index, [, needs, measure]] of FEATURES.entries()) {
        if (!door[needs]) continue;
        const name = `${doorName}-${index}`;
        await rig.client.createQueue(name);
        rows[index]![doorName] = await measure(door as Required<Door>, name, rig);
      }
      door.close?.();
    }
    printTable(`One caller, ${store}. The CLI's figures include its start.`, rows);
  });
}
