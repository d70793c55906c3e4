import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/servers.js';
import { freshStoreUrl } from '../support/stores.js';
import { blob, commitOf, EVERYTHING, open, startChild, UNAVAILABLE } from './fixtures.js';

test('the folders that it makes are for their owner alone', async () => {
  const folder = join(tempFolder(), 'my.data');
  await open(`embedded:${folder}`);
  expect([folder, join(folder, 'queue')].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700]);
});

test('a second process is kept out', async () => {
  const url = await freshStoreUrl('embedded');
  await startChild('write', url);
  await expect(open(url)).rejects.toMatchObject({ code: 'DATA_IN_USE' });
});

test('a path that is no folder is refused by name', async () => {
  const file = join(tempFolder(), 'file');
  writeFileSync(file, '');
  await expect(open(`embedded:${file}`)).rejects.toMatchObject({
    ...UNAVAILABLE,
    message: expect.stringContaining(file),
  });
});

test('a commit that fails half-way leaves nothing behind', async () => {
  const store = await open(await freshStoreUrl('embedded'));
  await store.commit('cell', 0, commitOf(1, { puts: [blob(1)] }));
  const unwritable = { number: 3, bytes: {} as Buffer };
  const commit = commitOf(2, { deletes: [{ after: 0, through: 1 }], puts: [blob(2), unwritable] });
  await expect(store.commit('cell', 1, commit)).rejects.toThrow();
  expect(await store.read('cell', EVERYTHING)).toMatchObject({ version: 1, blobs: [blob(1)] });
});

test('a commit that finds no room is STORE_FULL, and later ones go through', async () => {
  const url = await freshStoreUrl('embedded');
  // A limit on the size of files, in KiB, is the one way to run out of room that needs no privileges.
  const child = await startChild('overflow', url, 'ulimit -f 1024');
  expect(child.messages).toEqual([[true, 'STORE_FULL', true]]);
  const { blobs } = (await (await open(url)).read('cell', EVERYTHING))!;
  expect(blobs.map(({ number }) => number)).toEqual([1, 3]);
});
