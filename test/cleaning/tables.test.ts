import { spawn } from 'node:child_process';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { defineQueue } from '../../packages/client/public.js';
import { packageFile } from '../../packages/runtime/package-files.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { halfAYearBefore, range } from './records.js';

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster({ runners: 1 });
});
afterAll(() => cluster.stop());

const put = (queue: string, values: Record<string, unknown>, timestamp?: number) =>
  cluster.client.append(
    queue,
    Object.entries(values).map(([key, value]) => ({ key, value, timestamp })),
  );
const tableOf = async (queue: string) => Object.fromEntries(await cluster.client.table(queue));

test('a table has the last value of each key, and no deleted one', async () => {
  await cluster.client.createQueue('plain', { partitions: 3 });
  expect((await cluster.cli(['table', 'plain'])).stdout).toBe('{}\n');
  await put('plain', { a: 1, b: 2, c: { deep: [3] }, '': false });
  await put('plain', { a: 0, b: null, never: null });
  await cluster.client.append('plain', [{ key: '__proto__', value: 'a key like any other' }, { value: 'keyless' }]);
  const expected = new Map<string, unknown>([
    ['a', 0],
    ['c', { deep: [3] }],
    ['', false],
    ['__proto__', 'a key like any other'],
  ]);

  const table = await cluster.client.table('plain');
  expect(new Map(table)).toEqual(expected);
  expect([table.size, table.get('a'), table.has('b'), table.keyless]).toEqual([4, 0, false, 1]);
  await expect(table.caughtUp()).rejects.toThrow('follow: true');
  const { stdout, stderr } = await cluster.cli(['table', 'plain']);
  expect(new Map(Object.entries(JSON.parse(stdout)))).toEqual(expected);
  expect(stderr).toBe('Left out: 1 record without a key.\n');
});

test('a following table keeps up beside the cleaner, and a new one gives the same', async () => {
  const { client } = cluster;
  await client.createQueue('busy', { partitions: 2, cleanup: 'compact', segmentRecords: 7, tombstoneRetention: 0 });
  const table = await client.table('busy', { follow: true });
  onTestFinished(() => table.close());
  const expected: Record<string, number> = {};
  for (const round of range(0, 60)) {
    const changes = range(0, 5).map(
      (one) => [`k${(round * 3 + one * 7) % 23}`, (round + one) % 3 ? round : null] as const,
    );
    for (const [key, value] of changes) {
      if (value === null) delete expected[key];
      else expected[key] = value;
    }
    await put('busy', Object.fromEntries(changes));
    const [restarted] = await Promise.all([tableOf('busy'), table.caughtUp(), client.cleanQueue('busy')]);
    expect(Object.fromEntries(table)).toEqual(expected);
    expect(restarted).toEqual(expected);
  }
  expect((await client.describeQueue('busy')).records).toBeLessThan(50);
});

/** A following table in a process of its own, which can be frozen. */
function followElsewhere(queue: string) {
  const source = `
    import { connect } from 'deadheat';
    const table = await (await connect()).table('${queue}', { follow: true });
    process.on('message', () => table.caughtUp().then(() => process.send(Object.fromEntries(table))));`;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', source], {
    cwd: packageFile('.'),
    env: { ...process.env, ...cluster.env },
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const caughtUp = () =>
    new Promise((resolve, reject) => child.once('message', resolve).once('exit', reject).send('catch up'));
  return { child, caughtUp };
}

test.for([
  { missed: 'a tombstone', options: { cleanup: 'compact', tombstoneRetention: 0 } },
  { missed: 'records that retention took', options: { retention: '30d' } },
] as const)('a table that was frozen and missed $missed rebuilds itself', async ({ options }) => {
  const { client } = cluster;
  const queue = `frozen-${Object.keys(options)[0]}`;
  const old = halfAYearBefore(Date.now());
  await client.createQueue(queue, { segmentRecords: 1 });
  await put(queue, { doomed: 1 }, old);
  const { child, caughtUp } = followElsewhere(queue);
  expect(await caughtUp()).toEqual({ doomed: 1 });

  child.kill('SIGSTOP');
  // The read that it had under way takes the first of these.
  await put(queue, { doomed: 2 }, old);
  await put(queue, { doomed: null }, old);
  await put(queue, { kept: 3 });
  await client.alterQueue(queue, options, { confirm: true });
  await expect
    .poll(() => client.cleanQueue(queue).then(() => client.describeQueue(queue)))
    .toMatchObject({ records: 1 });
  child.kill('SIGCONT');
  expect(await caughtUp()).toEqual({ kept: 3 });
});

test('a table that can no longer follow gives no old answers', async () => {
  await cluster.client.createQueue('gone');
  await put('gone', { a: 1 });
  const table = await cluster.client.table('gone', { follow: true });
  await cluster.client.deleteQueue('gone', { confirm: true });
  await expect.poll(() => (async () => table.get('a'))().catch(({ code }) => code)).toBe('LOG_DELETED');
  await expect(table.caughtUp()).rejects.toMatchObject({ code: 'LOG_DELETED' });
});

test('a value that fails the schema fails a table only while it is the last of its key', async () => {
  const typed = defineQueue('typed', { schema: z.number() });
  await cluster.client.createQueue('typed');
  await put('typed', { a: 'text' });
  await expect(cluster.client.table(typed)).rejects.toMatchObject({ code: 'INVALID_VALUE' });
  // The mended value is some pages further on.
  for (const _ of range(0, 5)) await put('typed', { filler: 'x'.repeat(900_000) });
  await put('typed', { a: 1, filler: null });
  expect([...(await cluster.client.table(typed))]).toEqual([['a', 1]]);
});
