import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { partitionOf } from '../../packages/protocol/partition.js';
import { startCluster, type TestCluster, writeModule } from '../support/cluster.js';
import { tempFolder } from '../support/servers.js';
import { deploymentStatus, http, upTo, valuesIn } from './callers.js';
import { countingJob } from './jobs.js';

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.stop());

const feed = (name: string, value: unknown = 1, key = 'a') => cluster.client.append(`${name}-in`, { key, value });
const outputOf = (name: string) => expect.poll(() => valuesIn(cluster.client, `${name}-out`));
const problems = async () => (await cluster.client.status()).nodes.flatMap((node) => node.problems).join('\n');

test('a handler that throws blocks only its shard, shows why, and loses nothing once it is fixed', async () => {
  const { client, cli, deploy } = cluster;
  const [stuck, free] = [0, 1].map((shard) => [...'abcdef'].find((key) => partitionOf(key, 2) === shard)!);
  await deploy(
    countingJob('throws', { partitions: 2, before: "if (record.value === 'bad') throw new Error('boom');" }),
  );
  await client.append(
    'throws-in',
    ['good', 'bad', 'good'].map((value) => ({ key: stuck, value })),
  );
  const blocked = { code: 'HANDLER_FAILED', tries: expect.toSatisfy((tries) => tries > 1) };
  await expect
    .poll(() => deploymentStatus(client, 'throws'))
    .toMatchObject({ shards: [{ lag: 2, replicas: [{ blocked }, { blocked }] }, { lag: 0 }] });
  await feed('throws', 'good', free);
  await outputOf('throws').toEqual([1, 1]);
  const { stdout } = await cli(['status']);
  expect(stdout).toMatch(/throws +0 +BLOCKED.*\n.*throws +1 +running/);
  expect(stdout).toMatch(/HANDLER_FAILED: boom\n +at .*handle \(job.ts:7:\d+\)\n.*offset 1, key "\w"\n +Value: "bad"/);

  await deploy(countingJob('throws', { partitions: 2 }));
  await outputOf('throws').toEqual([1, 1, 2, 3]);
  expect(JSON.parse((await cli(['state', 'throws'])).stdout)).toEqual({ [stuck!]: 3, [free!]: 1 });
});

test("a plain caller's value that the schema rejects blocks the handler, which never sees it", async () => {
  const schema =
    "{ '~standard': { validate: (value) => (value > 0 ? { value } : { issues: [{ message: 'too low' }] }) } }";
  await cluster.deploy(countingJob('schema').replace('partitions: 1', `schema: ${schema}`));
  await http(cluster.local, 'POST /v1/queues/schema-in/records', { records: [{ value: 1 }, { value: 0 }] });
  const blocked = { code: 'INVALID_VALUE', message: expect.stringMatching(/offset 1: .*too low/) };
  await expect
    .poll(() => deploymentStatus(cluster.client, 'schema'))
    .toMatchObject({ shards: [{ replicas: [{ blocked }, { blocked }] }] });
  await outputOf('schema').toEqual([1]);
});

test('the same code from another folder changes nothing', async () => {
  const deploy = async () => (await cluster.cli(['deploy', writeModule(countingJob('same'))])).stdout;
  expect(await deploy()).toBe('Created queue same-in\nCreated queue same-out\nDeployed handler same\n');
  const { generation } = await deploymentStatus(cluster.client, 'same');
  expect(await deploy()).toBe('No change to handler same\n');
  expect(await deploymentStatus(cluster.client, 'same')).toMatchObject({ generation });
});

test('code that fails to load on a runner leaves nothing behind, and the old code running', async () => {
  const { client, deploy } = cluster;
  // The gateway loads it first, and only there can the folder be made.
  const failing = () =>
    `${countingJob('fails')}\n(await import('node:fs')).mkdirSync(${JSON.stringify(join(tempFolder(), 'once'))});`;
  const failure = { code: 'DEPLOY_FAILED', message: expect.stringMatching(/runner-\d.*EEXIST/) };
  await expect(deploy(failing())).rejects.toMatchObject(failure);
  expect(await client.listQueues()).not.toContain('fails-in');
  expect(await deploymentStatus(client, 'fails')).toBeUndefined();

  await deploy(countingJob('fails'));
  await expect(deploy(failing())).rejects.toMatchObject(failure);
  await feed('fails');
  await outputOf('fails').toEqual([1]);
});

test.each([
  [/has 3 partitions, and the module declares 2/, countingJob('misfit', { partitions: 2 })],
  [/same number of partitions/, countingJob('misfit', { partitions: 3 }).replace('[input]', '[input, output]')],
  [/--store far=URL/, countingJob('misfit', { partitions: 3, options: "backend: 'far'," })],
  [/no option "replica"/, countingJob('misfit', { partitions: 3, options: 'replica: 1,' })],
  [
    /--database default=postgres:/,
    `import { defineQueue, defineSink } from 'deadheat';
     export default defineSink({ name: 'misfit', input: defineQueue('misfit-out'), write() {} });`,
  ],
])('a module that does not fit is refused whole: %s', async (message, source) => {
  const { client, deploy } = cluster;
  await client.createQueue('misfit-in', { partitions: 3 });
  await expect(deploy(source)).rejects.toThrow(message);
  await client.deleteQueue('misfit-in');
  expect(JSON.stringify(await client.status())).not.toContain('misfit');
});

test('undeploy keeps state and positions unless it purges, and a queue made again is a new one', async () => {
  const { client, cli } = cluster;
  const deploy = () => cluster.deploy(countingJob('life'));
  await deploy().then(() => feed('life'));
  await outputOf('life').toEqual([1]);
  for (const queue of ['life-in', 'life-out']) {
    const { code, stderr } = await cli(['queue', 'delete', queue, '--yes']);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^QUEUE_IN_USE: .*handler life. Undeploy/)]);
  }

  await cli(['undeploy', 'life']);
  await feed('life');
  expect(await client.state('life', 'a')).toBe(1);
  await deploy();
  await outputOf('life').toEqual([1, 2]);

  await cli(['undeploy', 'life', '--purge']);
  await expect(client.states('life')).rejects.toMatchObject({ code: 'DEPLOYMENT_NOT_FOUND' });
  await deploy();
  await outputOf('life').toEqual([1, 2, 1, 2]);

  await client.undeploy('life');
  await expect(client.deleteQueue('life-in')).rejects.toMatchObject({ code: 'CONFIRMATION_NEEDED' });
  for (const queue of ['life-in', 'life-out']) await cli(['queue', 'delete', queue, '--yes']);
  await deploy();
  expect(await feed('life')).toEqual([{ partition: 0, offset: 0 }]);
  await outputOf('life').toEqual([3]);
});

test.each([
  ['exits', 'process.exit(3);', /exits failed.*exited with code 3/],
  [
    'stray',
    "setTimeout(() => { throw new Error('boom'); }); return new Promise(() => {});",
    /stray failed.*boom\n.*job.ts:7/,
  ],
  ['spins', 'for (;;);', /spins has held its thread/],
])('a worker that fails (%s) takes no process with it, and new code carries on', async (name, before, problem) => {
  const pids = () => cluster.local.processes.map(({ pid }) => pid);
  const earlier = pids();
  await cluster.deploy(countingJob(name, { before, options: 'replicas: 1,' }));
  await feed(name);
  await expect.poll(problems).toMatch(problem);
  await cluster.deploy(countingJob(name));
  await outputOf(name).toEqual([1]);
  expect(pids()).toEqual(earlier);
});

test('new code takes over under load, with no record lost or repeated', async () => {
  await cluster.deploy(countingJob('rolls'));
  let [fed, deployed] = [0, false];
  const deploying = cluster.deploy(countingJob('rolls', { before: 'Math.random();' })).finally(() => {
    deployed = true;
  });
  for (let after = 0; after < 50; after += Number(deployed)) fed += (await feed('rolls')).length;
  await deploying;
  await outputOf('rolls').toEqual(upTo(fed).map((index) => index + 1));
});
