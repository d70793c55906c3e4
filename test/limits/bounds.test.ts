import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { EntryGatherer } from '../../packages/api/entry-gatherer.js';
import { Producer } from '../../packages/client/producer.js';
import { Turnstile } from '../../packages/log/turnstile.js';
import { Batch } from '../../packages/protocol/batch.js';
import { BatchBuilder, pack } from '../../packages/protocol/batch-builder.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { realWorld } from '../../packages/runtime/world.js';
import { openStore } from '../../packages/store/open.js';
import { upTo } from '../cluster/callers.js';
import { tempFolder } from '../support/scratch.js';

const MIB = 1_048_576;

/** How each limit's row begins. */
const ROWS: Record<keyof typeof LIMITS, string> = {
  keyBytes: 'A key',
  recordBytes: "A record's key, value and headers",
  batchBytes: 'One push or swap',
  batchRecords: 'One push or swap',
  writerIdLength: "A writer's id",
  shardsWritingToPartition: 'Handler shards',
  holdNameLength: "A writer's id",
  holdsOnPartition: 'Handlers, sinks',
  requestBytes: 'One gRPC message',
  httpHeadBytes: "A request's URL and headers",
  bundleBytes: 'A bundled module',
  resultBytes: 'A bundled module',
  jsonDepth: 'JSON nesting',
  partitions: 'Partitions of a queue',
  pageRecords: 'One plain read',
  waitMs: 'One plain read',
  idempotencyKeyBytes: 'An idempotency key',
  requestItems: 'Records, entries or operations',
  jsonObjects: 'Objects and arrays',
  registerBytes: "A register's entries",
  queues: 'Queues',
  groupMembers: 'Members of a group',
  unstoredBytes: 'Records that a client',
  connections: 'Connections',
  callsInProgress: 'Calls in progress',
  subscribers: 'Subscribers',
  followedPartitions: 'Partitions that event streams',
  exchanges: 'Exchange streams',
  operationsInProgress: 'Exchange operations',
  plainBytesInProgress: 'Plain requests in progress',
  packedBytesInProgress: 'Batches not yet stored',
  requestsWaiting: 'Plain requests that wait',
  admissionMs: 'Plain requests that wait',
  unreadBytes: 'Answers not yet taken',
  unreadBytesOfExchange: 'Answers not yet taken',
  stallMs: 'A stall',
};

test('the docs state every limit', () => {
  const page = readFileSync('docs/limits.md', 'utf8');
  for (const [name, limit] of Object.entries(LIMITS)) {
    const row = page.split('\n').find((line) => line.startsWith(`| ${ROWS[name as keyof typeof LIMITS]}`)) ?? '';
    const units = { MiB: MIB, KiB: 1_024, seconds: 1_000 } as Record<string, number>;
    const figures = [...(row.split('|')[2] ?? '').matchAll(/(\d[\d,]*)(?: (\w+))?/g)];
    const stated = figures.map(([, digits, unit]) => Number(digits!.replaceAll(',', '')) * (units[unit!] ?? 1));
    expect(stated, name).toContain(limit);
  }
});

test('a client refuses appends while too much waits, and lets no later one overtake a refused one', async () => {
  const failures: ((error: Error) => void)[] = [];
  const logs = { call: () => new Promise((_, reject) => failures.push(reject)) };
  const producer = new Producer({ world: realWorld, logs } as never);
  const format = { entry: { name: 'q', id: 'id', backends: ['default'] }, json: false } as never;
  const record = pack(null, Buffer.alloc(MIB - 128), 0);
  const append = (count: number) =>
    producer.append(format, Array(count).fill(record), 'key').catch((error) => error.code);
  const fail = () => failures.shift()!(new DeadheatError('STORE_FULL', ''));

  const [first, second] = [append(LIMITS.unstoredBytes / MIB - 1), append(1)];
  expect(await append(1)).toBe('OVERLOADED');
  fail();
  expect([await first, await append(1)]).toEqual(['STORE_FULL', 'OVERLOADED']);
  fail();
  await second;
  const later = append(1);
  fail();
  expect(await later).toBe('STORE_FULL');
});

test("the entries that calls gather are limited for each and for all, and a key's rewrites count once", () => {
  const builder = new BatchBuilder(false);
  builder.add(pack('00', Buffer.alloc(MIB - 1_000), 0));
  const bytes = builder.finish();
  const gather = (gatherer: EntryGatherer, keys: number[]) => {
    for (const key of keys) {
      const batch = new Batch(bytes);
      bytes.write(String(key).padStart(2), batch.keyStartAt(0));
      gatherer.entryAt(batch, 0);
    }
  };
  const [one, other] = [new EntryGatherer(), new EntryGatherer()];
  gather(one, [...upTo(LIMITS.registerBytes / MIB), 0, 0]);
  expect(() => gather(one, [99])).toThrow(expect.objectContaining({ code: 'TOO_LARGE' }));
  expect(() => gather(other, [0])).toThrow(expect.objectContaining({ code: 'OVERLOADED' }));
  one.release();
  gather(other, [0]);
  other.release();
});

test('a turnstile runs only so many at once, in order, and goes on after a failure', async () => {
  const turnstile = new Turnstile(2);
  const begun: number[] = [];
  let [running, most] = [0, 0];
  const task = async (index: number) => {
    begun.push(index);
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    throw new Error();
  };
  await Promise.allSettled(upTo(7).map((index) => turnstile.pass(() => task(index))));
  expect({ begun, most }).toEqual({ begun: upTo(7), most: 2 });
});

test.runIf(process.platform === 'linux')(
  'a large process lets go of the embedded store’s file, and loses no write',
  async () => {
    const ballast = Buffer.alloc(256 * MIB, 1);
    const folder = tempFolder();
    const store = await openStore(`embedded:${folder}`, { namespace: 'queue', onProblem() {} });
    onTestFinished(() => store.close());
    const cells = upTo(4).map(String);
    await Promise.all(
      cells.map(async (cell) => {
        for (const version of upTo(24)) {
          const puts = [{ number: version + 1, bytes: ballast.subarray(0, MIB) }];
          const commit = { version: version + 1, head: Buffer.of(), puts, deletes: [] };
          expect(await store.commit(cell, version, commit)).toBe(true);
          await store.read(cell, { after: version, bytesMax: 1 });
        }
      }),
    );
    for (const cell of cells)
      expect((await store.read(cell, { after: 0, bytesMax: Infinity }))!.blobs).toHaveLength(24);
    await store.read('0');
    const maps = readFileSync('/proc/self/smaps', 'utf8').matchAll(/ (\S+data\.mdb)\n(?:.*\n)+?Rss: +(\d+)/g);
    const resident = [...maps].reduce((sum, [, file, kib]) => sum + (file!.startsWith(folder) ? Number(kib) : 0), 0);
    expect(resident).toBeLessThan(64 * 1_024);
  },
);
