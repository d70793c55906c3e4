import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lockFolder } from '../../packages/store/folder-lock.js';
import { tempFolder } from '../support/servers.js';
import { startChild, upTo } from './fixtures.js';

const IN_USE = { code: 'DATA_IN_USE' };

test.for([
  { path: 'short', name: 'data' },
  { path: 'too long for a socket', name: 'd'.repeat(150) },
])('a folder whose path is $path has one holder at a time', async ({ name }) => {
  const folder = join(tempFolder(), name);
  const unlock = await lockFolder(folder);
  await expect(lockFolder(folder)).rejects.toMatchObject({ ...IN_USE, message: expect.stringContaining(folder) });
  await (await lockFolder(`${folder}2`))();
  await unlock();
  await (await lockFolder(folder))();
  expect(readdirSync(folder)).toEqual([]);
});

test('a frozen holder keeps the lock, and a killed one loses it to exactly one of its rivals', async () => {
  const folder = tempFolder();
  const holder = await startChild('lock', folder);
  holder.kill('SIGSTOP');
  await expect(lockFolder(folder)).rejects.toMatchObject(IN_USE);
  await holder.crash();
  const claims = await Promise.allSettled(upTo(3).map(() => lockFolder(folder)));
  const unlocks = claims.flatMap((claim) => (claim.status === 'fulfilled' ? [claim.value] : []));
  expect(unlocks).toHaveLength(1);
  await unlocks[0]!();
  expect(readdirSync(folder)).toEqual([]);
});
