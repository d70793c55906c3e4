import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { clusterFilePath, readClusterFile } from '../../packages/client/local-cluster-file.js';
import { connect, type Status } from '../../packages/client/public.js';
import { runCli, writeModule } from '../support/cluster.js';
import { tempFolder } from '../support/servers.js';
import { upTo, valuesIn } from './callers.js';
import { launch } from './command.js';
import { countingJob } from './jobs.js';

async function up(cwd: string, ...args: string[]) {
  const command = launch(['up', '--port', '0', ...args], { cwd });
  await command.says(/^ready$/m);
  const client = await connect({ ...readClusterFile(join(cwd, '.deadheat')), timeout: '60s' });
  onTestFinished(() => client.close());
  return { ...command, client };
}

test('up is found from beside its data, starts each killed service again on its port, and stops on SIGTERM', async () => {
  const cwd = tempFolder();
  const { client, stop } = await up(cwd, '--runners', '1', writeModule(countingJob('job')));
  expect(statSync(clusterFilePath(join(cwd, '.deadheat'))).mode & 0o077).toBe(0);
  const { nodes }: Status = JSON.parse((await runCli(['status', '--json'], { cwd })).stdout);
  expect(nodes).toHaveLength(5);
  for (const [index, { id, pid, address }] of nodes.entries()) {
    process.kill(pid, 'SIGKILL');
    await client.append('job-in', { value: id });
    await expect
      .poll(async () => (await client.status()).nodes.find((node) => node.id === id))
      .toMatchObject({ address, up: true, pid: expect.toSatisfy((now) => now !== pid) });
    await expect.poll(() => valuesIn(client, 'job-out')).toHaveLength(index + 1);
  }
  expect(await stop()).toBe(0);
});

test('after SIGKILL of every process, a new up has every acknowledged record and carries on exactly once', async () => {
  const cwd = tempFolder();
  const first = await up(cwd, writeModule(countingJob('job')));
  const { nodes } = await first.client.status();
  const append = (client: typeof first.client, value: number) =>
    client.append('job-in', { value }, { idempotencyKey: `k${value}` });
  const acknowledged: number[] = [];
  const hasty = await connect({ ...readClusterFile(join(cwd, '.deadheat')), timeout: '1s' });
  onTestFinished(() => hasty.close());
  const writing = upTo(4).map(async (writer) => {
    for (let value = writer; value < 400; value += 4) await append(hasty, value).then(() => acknowledged.push(value));
  });
  await expect.poll(() => acknowledged.length).toBeGreaterThan(50);
  const killed = first.stop('SIGKILL');
  for (const { pid } of nodes) process.kill(pid, 'SIGKILL');
  await Promise.allSettled([killed, ...writing]);

  const { client } = await up(cwd);
  expect(await valuesIn(client, 'job-in')).toEqual(expect.arrayContaining(acknowledged));
  await Promise.all(upTo(400).map((value) => append(first.client, value)));
  expect(((await valuesIn(client, 'job-in')) as number[]).sort((a, b) => a - b)).toEqual(upTo(400));
  await expect.poll(() => valuesIn(client, 'job-out')).toEqual(upTo(400).map((index) => index + 1));
});

test('services go when up alone is killed', async () => {
  const { stop } = await up(tempFolder(), '--runners', '1');
  expect(await stop('SIGKILL')).toBe('SIGKILL');
});

test('up never says ready if its module fails', async () => {
  const { code, stdout, stderr } = await runCli(['up', '--port', '0', '--runners', '1', writeModule('export {')]);
  expect([code, stdout, stderr]).toEqual([1, '', expect.stringMatching(/^INVALID_MODULE/m)]);
});
