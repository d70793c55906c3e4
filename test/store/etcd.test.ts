import { KVClient } from 'etcd3';
import { afterEach, describe, expect, test, vi } from 'vitest';
import type { Store } from '../../packages/store/store.js';
import { askEtcd, type EtcdServer, startEtcd } from '../support/servers.js';
import { hasServer } from '../support/stores.js';
import { blob, commitOf, EVERYTHING, open, proxied, untilTestEnds, upTo, versionOf, watch } from './fixtures.js';

const QUOTA_BYTES = 64 * 1024 * 1024;

/** Writes twice the quota, of which only the last megabyte is live. */
async function churn(store: Store) {
  const puts = [blob(1, Buffer.alloc(1024 * 1024))];
  for (const version of upTo(128)) await store.commit('cell', version - 1, commitOf(version, { puts }));
}

function ask(server: EtcdServer, method: string, request?: object) {
  return askEtcd(server.members[0]!.endpoint, method, request);
}

async function compactAll(server: EtcdServer) {
  const { header } = await ask(server, 'maintenance/status');
  await ask(server, 'kv/compaction', { revision: header.revision, physical: true });
}

describe.skipIf(!hasServer('etcd'))('the etcd store', () => {
  afterEach(() => vi.restoreAllMocks());

  test('compacts history, so that rewriting a cell never fills the quota', async () => {
    const server = await untilTestEnds(startEtcd({ quotaBytes: QUOTA_BYTES }));
    const store = await open(server.url);
    await churn(store);
    expect(await versionOf(store, 'cell')).toBe(128);
    expect(store.problems).toEqual([]);
  });

  test('keeps history if told to, reports the full quota, and writes again after the remedy', async () => {
    const server = await untilTestEnds(startEtcd({ quotaBytes: QUOTA_BYTES }));
    const store = await open(`${server.url}?compact=off`);
    await expect(churn(store)).rejects.toMatchObject({
      code: 'STORE_FULL',
      message: expect.stringContaining('disarm'),
    });
    await ask(server, 'kv/range', { key: btoa('any'), revision: 1 });

    const version = (await versionOf(store, 'cell'))!;
    await compactAll(server);
    await ask(server, 'maintenance/defragment');
    const { alarms } = await ask(server, 'maintenance/alarm');
    await ask(server, 'maintenance/alarm', { ...alarms[0], action: 'DEACTIVATE' });
    expect(await store.commit('cell', version, commitOf(version + 1))).toBe(true);
  });

  test('gives a shorter read of the same snapshot if that is compacted half-way', async () => {
    const server = await untilTestEnds(startEtcd());
    const store = await open(server.url);
    await store.commit('cell', 0, commitOf(1, { puts: [blob(1), blob(2)] }));
    vi.spyOn(KVClient.prototype, 'range').mockImplementationOnce(async function (this: KVClient, ...request) {
      await store.commit('cell', 1, commitOf(2, { puts: [blob(2, 'newer')] }));
      await compactAll(server);
      return this.range(...request);
    });
    expect(await store.read('cell', EVERYTHING)).toMatchObject({ version: 1, blobs: [blob(1)] });
  });

  test('resumes a watch that fell behind compaction', async () => {
    const server = await untilTestEnds(startEtcd());
    const proxy = await proxied(server.url);
    const [store, twin] = await Promise.all([open(proxy.url), open(server.url)]);
    const { changed, resumed } = await watch(store);
    proxy.stallReplies();
    // Enough hints to fill every buffer on the way, so that etcd has to look for the rest in its history.
    const write = async (cell: string) => {
      for (const version of upTo(80)) await twin.commit(cell, version - 1, commitOf(version));
    };
    await Promise.all(upTo(32).map((n) => write(String(n).padEnd(200, '-'))));
    await compactAll(server);
    proxy.resume();
    await expect.poll(() => resumed).toHaveBeenCalled();
    expect(store.problems).toEqual([expect.stringContaining('compaction')]);
    await twin.commit('cell', 0, commitOf(1));
    await expect.poll(() => changed.mock.lastCall).toEqual(['cell', 1]);
  });

  test('keeps prefixes apart, even when one extends the other', async () => {
    const server = await untilTestEnds(startEtcd());
    const [outer, inner] = await Promise.all([open(`${server.url}/a`), open(`${server.url}/a/queue`)]);
    await inner.commit('cell', 0, commitOf(1));
    expect(await outer.list('', '', 10)).toEqual([]);
  });

  test('outlives the loss of its leader, and then of each member in turn', async () => {
    const server = await untilTestEnds(startEtcd({ members: 3 }));
    const store = await open(server.url);
    const { changed } = await watch(store);
    const leader = await server.leader();
    for (const member of [leader, ...server.members.filter((other) => other !== leader)]) {
      await member.kill();
      const advance = async (writer: Store) => {
        const version = (await versionOf(writer, 'cell')) ?? 0;
        return writer.commit('cell', version, commitOf(version + 1));
      };
      await expect.poll(() => advance(store)).toBe(true);
      const twin = await vi.waitFor(() => open(server.url), 30_000);
      changed.mockClear();
      await expect.poll(() => advance(twin).then(() => changed.mock.calls.length)).toBeGreaterThan(0);
      await member.start();
    }
  });
});
