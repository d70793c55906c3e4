import { afterAll, beforeAll, test } from 'vitest';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { collect, halfAYearBefore, offsetsOf, range } from './records.js';

let cluster: TestCluster;
beforeAll(async () => {
  const databases = hasServer('postgres') ? { default: await freshStoreUrl('postgres') } : {};
  cluster = await startCluster({ runners: 1, databases });
});
afterAll(() => cluster.stop());

const partitionOf = async (queue: string) => (await cluster.client.describeQueue(queue)).partitions[0]!;
const startOfModule = `
  import { defineHandler, defineQueue, defineSink } from 'deadheat';
  const check = (value, stopAt) => { if (value === stopAt) throw new Error('Not yet.'); };`;

/** Each reads the queue up to an offset, or all of it. */
const READERS = {
  handler: (queue: string, stopAt?: number) =>
    cluster.deploy(`${startOfModule}
      export const reader = defineHandler({
        name: '${queue}', inputs: [defineQueue('${queue}')], handle: ({ value }) => check(value, ${stopAt}),
      });`),
  sink: (queue: string, stopAt?: number) =>
    cluster.deploy(`${startOfModule}
      export const reader = defineSink({
        name: '${queue}', input: defineQueue('${queue}'), write: ({ value }) => check(value, ${stopAt}) ?? null,
      });`),
  async group(queue: string, stopAt?: number) {
    for await (const { value } of cluster.client.consume(queue, { group: queue })) if (value === stopAt) break;
  },
};

const cases = (['handler', 'sink', 'group'] as const)
  .filter((kind) => kind !== 'sink' || hasServer('postgres'))
  .flatMap((kind) => [
    // Retention takes only whole segments, and compaction goes right up to the hold.
    { kind, policy: 'retention', options: { retention: '30d' } as const, held: range(20, 45), freed: range(40, 45) },
    { kind, policy: 'compaction', options: { cleanup: 'compact' } as const, held: range(24, 45), freed: range(39, 45) },
  ]);

test.concurrent.for(cases)('$policy waits for a $kind, and status names it', async (one, { expect }) => {
  const { client } = cluster;
  const queue = `${one.kind}-${one.policy}`;
  const name = `${one.kind} ${queue}`;
  const left = () => client.cleanQueue(queue).then(() => collect(client.consume(queue)).then(offsetsOf));
  const stuckHolds = async () => (await client.status()).queues.find((each) => each.name === queue)!.stuckHolds;
  await client.createQueue(queue, { segmentRecords: 10 });
  const timestamp = halfAYearBefore(Date.now());
  await client.append(
    queue,
    range(0, 45).map((value) => ({ key: 'k', value, timestamp })),
  );
  await READERS[one.kind](queue, 25);
  await expect.poll(() => partitionOf(queue), { interval: 200 }).toMatchObject({ holds: [{ name, offset: 25 }] });

  await client.alterQueue(queue, one.options, { confirm: true });
  expect(await left()).toEqual(one.held);
  expect(await client.cleanQueue(queue)).toMatchObject({ removedRecords: 0, heldBy: [name] });
  await expect.poll(stuckHolds, { interval: 1_000 }).toMatchObject([{ name, partition: 0, offset: 25 }]);
  expect((await cluster.cli(['status'])).stdout).toContain(`is held back by ${name}, stuck at offset 25`);

  // A module must declare the cleanup that its queue has, so the mended one goes in while that is the default.
  await client.alterQueue(queue, { cleanup: 'delete' });
  await READERS[one.kind](queue);
  await client.alterQueue(queue, one.options, { confirm: true });
  await expect.poll(left, { interval: 200 }).toEqual(one.freed);
  expect(await stuckHolds()).toEqual([]);
});

test.concurrent('an undeployed handler has no hold, and on its return is told what it missed', async ({ expect }) => {
  const { client } = cluster;
  const record = { value: 1, timestamp: halfAYearBefore(Date.now()) };
  await client.createQueue('away', { retention: '30d', segmentRecords: 1 });
  await READERS.handler('away');
  await client.append('away', record);
  await expect.poll(() => partitionOf('away'), { interval: 200 }).toMatchObject({ start: 1 });
  await client.undeploy('away');
  await client.append('away', record);
  await expect.poll(() => partitionOf('away'), { interval: 200 }).toMatchObject({ start: 2, holds: [] });

  await READERS.handler('away');
  const replicas = async () =>
    (await client.status()).deployments.find(({ name }) => name === 'away')!.shards[0]!.replicas;
  await expect.poll(replicas, { interval: 200 }).toMatchObject([{ blocked: { code: 'RECORDS_EXPIRED' } }]);
});
