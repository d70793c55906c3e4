import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { freshStoreUrl, hasServer, STORE_KINDS } from '../support/stores.js';
import { blob, commitOf, EVERYTHING, open, startChild, UNAVAILABLE, upTo, versionOf } from './fixtures.js';

const COMMIT_BYTES_MAX = 1_540_000;
const LONGEST_CELL = 'c'.repeat(200);

describe.for(STORE_KINDS)('the %s store', (kind) => {
  const it = test.skipIf(!hasServer(kind));
  const fresh = async () => open(await freshStoreUrl(kind));

  it('reads back a commit, with blobs only when asked', async () => {
    const store = await fresh();
    expect(await store.read('cell', EVERYTHING)).toBeUndefined();
    const head = Buffer.from(upTo(256));
    const puts = [blob(1, ''), blob(10, head)];
    expect(await store.commit('cell', 0, commitOf(7, { head, puts }))).toBe(true);
    expect(await store.read('cell')).toStrictEqual({ version: 7, head, blobs: [] });
    expect(await store.read('cell', EVERYTHING)).toStrictEqual({ version: 7, head, blobs: puts });
  });

  it('changes nothing when the version is not the expected one', async () => {
    const store = await fresh();
    await store.commit('cell', 0, commitOf(12, { puts: [blob(1)] }));
    const before = await store.read('cell', EVERYTHING);
    const loser = commitOf(999, { puts: [blob(2)], deletes: [{ after: 0, through: 1 }] });
    for (const version of [0, 1, 11, 13, 120]) expect(await store.commit('cell', version, loser)).toBe(false);
    expect(await store.commit('missing', 12, loser)).toBe(false);
    expect(await store.read('cell', EVERYTHING)).toEqual(before);
    expect(await store.read('missing', EVERYTHING)).toBeUndefined();
  });

  it('keeps the largest versions and blob numbers exact', async () => {
    const store = await fresh();
    const top = Number.MAX_SAFE_INTEGER;
    const puts = [blob(9), blob(2 ** 32), blob(top - 1), blob(top)];
    await store.commit('cell', 0, commitOf(top - 1, { puts }));
    expect(await store.read('cell', EVERYTHING)).toMatchObject({ version: top - 1, blobs: puts });
    await store.commit('cell', top - 1, commitOf(top, { deletes: [{ after: top - 1, through: top }] }));
    expect(await store.read('cell', EVERYTHING)).toMatchObject({ version: top, blobs: puts.slice(0, 3) });
    expect((await store.read('cell', { after: top, bytesMax: 1 }))?.blobs).toEqual([]);
  });

  it('lets exactly one of many racing commits win', async () => {
    const url = await freshStoreUrl(kind);
    const first = await open(url);
    const stores = [first, kind === 'embedded' ? first : await open(url)];
    for (const version of upTo(20)) {
      const commits = upTo(8).map((racer) =>
        commitOf(version, { head: Buffer.from([racer]), puts: [blob(version * 10 + racer)] }),
      );
      const won = await Promise.all(commits.map((commit, i) => stores[i % 2]!.commit('cell', version - 1, commit)));
      expect(won.filter(Boolean)).toHaveLength(1);
      const { head, puts } = commits[won.indexOf(true)]!;
      expect(await first.read('cell', { ...EVERYTHING, after: version * 10 })).toEqual({ version, head, blobs: puts });
    }
  });

  it.for([
    { shape: 'one blob', putCount: 1, deleteCount: 0 },
    { shape: '16 blobs', putCount: 16, deleteCount: 0 },
    { shape: 'a head and 16 deletes', putCount: 0, deleteCount: 16 },
  ])('takes the largest commit, as $shape', async ({ putCount, deleteCount }) => {
    const url = await freshStoreUrl(kind);
    // etcd counts keys towards its limit, so it gets the longest prefix too.
    const store = await open(kind === 'etcd' ? url.replace(/[^/]+$/, (prefix) => prefix.padEnd(100, 'p')) : url);
    const puts = upTo(putCount).map((number) => blob(number, randomBytes(COMMIT_BYTES_MAX / putCount)));
    const head = randomBytes(putCount ? 0 : COMMIT_BYTES_MAX);
    const deletes = upTo(deleteCount).map((number) => ({ after: number, through: number + 1 }));
    await store.commit(LONGEST_CELL, 0, commitOf(1));
    expect(await store.commit(LONGEST_CELL, 1, { version: 2, head, puts, deletes })).toBe(true);
    const snapshot = (await store.read(LONGEST_CELL, EVERYTHING))!;
    const read = Buffer.concat([snapshot.head, ...snapshot.blobs.map(({ bytes }) => bytes)]);
    expect(read.equals(Buffer.concat([head, ...puts.map(({ bytes }) => bytes)]))).toBe(true);
  });

  it('stops a read at its byte limit, but never before the first blob', async () => {
    const store = await fresh();
    for (const n of upTo(7)) await store.commit('cell', n - 1, commitOf(n, { puts: [blob(n, Buffer.alloc(1e6))] }));
    const numbers = async (after: number, bytesMax: number) =>
      (await store.read('cell', { after, bytesMax }))?.blobs.map(({ number }) => number);
    expect(await numbers(0, 0)).toEqual([1]);
    expect(await numbers(2, 1e6)).toEqual([3]);
    // Polled, since compaction by another test may cut one read short on the shared etcd.
    await expect.poll(() => numbers(2, 1e6 + 1)).toEqual([3, 4]);
    await expect.poll(() => numbers(0, 6e6)).toEqual(upTo(6));
    expect(await numbers(7, 1e6)).toEqual([]);
  });

  it('pages through thousands of small blobs, and deletes them in one commit', async () => {
    const store = await fresh();
    for (const n of upTo(150)) {
      await store.commit('cell', n - 1, commitOf(n, { puts: upTo(16).map((index) => blob((n - 1) * 16 + index)) }));
    }
    const seen: number[] = [];
    for (;;) {
      const { blobs } = (await store.read('cell', { ...EVERYTHING, after: seen.at(-1) ?? 0 }))!;
      if (blobs.length === 0) break;
      seen.push(...blobs.map(({ number }) => number));
    }
    expect(seen).toEqual(upTo(2400));
    await store.commit('cell', 150, commitOf(151, { deletes: [{ after: 0, through: 2399 }] }));
    expect((await store.read('cell', EVERYTHING))?.blobs).toEqual([blob(2400)]);
  });

  it('reads the head and the blobs from one snapshot, no older than the last acknowledged commit', async () => {
    const store = await fresh();
    const rewrite = (version: number) => commitOf(version, { puts: upTo(4).map((n) => blob(n, `as of ${version}`)) });
    await store.commit('cell', 0, rewrite(1));
    let acknowledged = 1;
    const write = async () => {
      for (; acknowledged < 200; acknowledged++) await store.commit('cell', acknowledged, rewrite(acknowledged + 1));
    };
    const read = async () => {
      while (acknowledged < 200) {
        const floor = acknowledged;
        const { version, head, blobs } = (await store.read('cell', EVERYTHING))!;
        expect(version).toBeGreaterThanOrEqual(floor);
        expect(head).toEqual(rewrite(version).head);
        expect(blobs).toEqual(rewrite(version).puts.slice(0, Math.max(blobs.length, 1)));
        await new Promise(setImmediate);
      }
    };
    await Promise.all([write(), read(), read()]);
  });

  it('lists cells by prefix in byte order, a page at a time', async () => {
    const store = await fresh();
    const sorted = ['a-', 'a.', 'a/', 'a/1', 'a0', 'aB', 'a_', 'aa', 'az', 'azz'];
    for (const cell of ['A', 'b', ...sorted.toReversed()]) await store.commit(cell, 0, commitOf(3));
    const cells = async (prefix: string, after: string, limit: number) =>
      (await store.list(prefix, after, limit)).map(({ cell }) => cell);
    expect(await cells('', '', 100)).toEqual(['A', ...sorted, 'b']);
    expect(await cells('a', '', 4)).toEqual(sorted.slice(0, 4));
    expect(await cells('a', 'a/1', 100)).toEqual(sorted.slice(4));
    expect(await cells('a', 'b', 100)).toEqual([]);
    expect(await store.list('a_', '', 100)).toStrictEqual([{ cell: 'a_', version: 3, head: commitOf(3).head }]);
  });

  it('removes a cell only at the expected version', async () => {
    const store = await fresh();
    await store.commit('cell', 0, commitOf(2));
    await store.remove('cell', 1);
    expect(await versionOf(store, 'cell')).toBe(2);
    await store.remove('cell', 2);
    expect(await store.read('cell')).toBeUndefined();
    expect(await store.list('', '', 10)).toEqual([]);
  });

  it('keeps namespaces apart', async () => {
    const url = await freshStoreUrl(kind);
    const [queue, state] = await Promise.all([open(url, 'queue'), open(url, 'state')]);
    await queue.commit('cell', 0, commitOf(1, { puts: [blob(1)] }));
    expect(await state.list('', '', 10)).toEqual([]);
    expect(await state.commit('cell', 0, commitOf(1, { deletes: [{ after: 0, through: 1 }] }))).toBe(true);
    expect((await state.read('cell', EVERYTHING))?.blobs).toEqual([]);
    await state.remove('cell', 1);
    expect((await queue.read('cell', EVERYTHING))?.blobs).toEqual([blob(1)]);
  });

  it('refuses calls once closed, and keeps its cells for the next to open it', async () => {
    const url = await freshStoreUrl(kind);
    const store = await open(url);
    await store.commit('cell', 0, commitOf(1, { puts: [blob(1)] }));
    await store.close();
    await expect(store.read('cell')).rejects.toMatchObject(UNAVAILABLE);
    await expect(store.commit('cell', 1, commitOf(2))).rejects.toMatchObject(UNAVAILABLE);
    expect(await (await open(url)).read('cell', EVERYTHING)).toMatchObject({ version: 1, blobs: [blob(1)] });
  });

  it('loses and tears no acknowledged commit when a busy writer is killed', async () => {
    const url = await freshStoreUrl(kind);
    for (const commitCount of [10, 35, 60]) {
      const writer = await startChild('write', url);
      await expect.poll(() => writer.messages.length).toBeGreaterThan(commitCount);
      await writer.crash();
      const store = await open(url);
      await expect.poll(async () => (await store.read('cell', EVERYTHING))?.blobs.length).toBe(3);
      const { version, head, blobs } = (await store.read('cell', { ...EVERYTHING, bytesMax: 1 }))!;
      expect(version).toBeGreaterThanOrEqual(writer.messages.at(-1) as number);
      expect(head.toString()).toBe(String(version));
      expect(blobs).toEqual([blob(version - 2, Buffer.alloc(20_000, version - 2))]);
      await store.close();
    }
  });
});
