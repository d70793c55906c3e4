import { describe, expect, test } from 'vitest';
import { freePort, type StoreServer, startEtcd, startPostgres } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import {
  blob,
  commitOf,
  EVERYTHING,
  open,
  proxied,
  startChild,
  UNAVAILABLE,
  untilTestEnds,
  upTo,
  versionOf,
  watch,
} from './fixtures.js';

const START_SERVER = { postgres: startPostgres, etcd: startEtcd };

describe.for(['postgres', 'etcd'] as const)('the %s store, over a network', (kind) => {
  const it = test.skipIf(!hasServer(kind));

  it("hints at other processes' commits in its own namespace", async () => {
    const url = await freshStoreUrl(kind);
    const [store, twin, stranger] = await Promise.all([open(url), open(url), open(url, 'state')]);
    const { changed } = await watch(store);
    await store.commit('own', 0, commitOf(1));
    await stranger.commit('foreign', 0, commitOf(1));
    await twin.commit('own', 0, commitOf(2));
    await twin.remove('own', 1);
    await twin.commit('a/b', 0, commitOf(5));
    await expect.poll(() => changed.mock.calls).toEqual([['a/b', 5]]);
  });

  it('sends neither heads nor blobs with its hints, nor more blobs than a read asks for', async () => {
    const url = await freshStoreUrl(kind);
    const proxy = await proxied(url);
    const [store, twin] = await Promise.all([open(proxy.url), open(url)]);
    const { changed } = await watch(store);
    const large = Buffer.alloc(100_000);
    await twin.commit('large-head', 0, commitOf(1, { head: large }));
    await twin.commit('cell', 0, commitOf(1, { puts: [blob(1), ...upTo(14).map((n) => blob(n + 1, large))] }));
    await expect.poll(() => changed).toHaveBeenCalledTimes(2);
    expect(proxy.replyBytes).toBeLessThan(large.length);
    await store.read('cell', { after: 0, bytesMax: 1000 });
    // PostgreSQL sends bytes as text.
    expect(proxy.replyBytes).toBeLessThan(2.5 * large.length);
  });

  it('rejects a commit whose reply is lost, and never calls it a lost race', async () => {
    const url = await freshStoreUrl(kind);
    const proxy = await proxied(url);
    const [store, witness] = await Promise.all([open(proxy.url), open(url)]);
    await store.commit('cell', 0, commitOf(1));
    proxy.stallReplies();
    const outcome = store.commit('cell', 1, commitOf(2)).catch((error) => error);
    await expect.poll(() => versionOf(witness, 'cell')).toBe(2);
    // The way is clear at once, so a driver that sent the commit again would be told that it had lost.
    proxy.cut();
    proxy.resume();
    expect(await outcome).toMatchObject(UNAVAILABLE);
    await expect.poll(() => versionOf(store, 'cell')).toBe(2);
  });

  it('keeps failing while replies are dropped, and then recovers', async () => {
    const proxy = await proxied(await freshStoreUrl(kind));
    const store = await open(proxy.url);
    proxy.dropReplies();
    for (const _ of upTo(10)) await expect(store.read('cell')).rejects.toMatchObject(UNAVAILABLE);
    proxy.resume();
    expect(await store.commit('cell', 0, commitOf(1))).toBe(true);
  });

  it('gives up on a silent server, for calls, hints and opening, and comes back with it', async () => {
    const proxy = await proxied(await freshStoreUrl(kind));
    const store = await open(proxy.url);
    const { resumed } = await watch(store);
    proxy.stall();
    const calls = [store.read('cell'), store.commit('cell', 0, commitOf(1)), open(proxy.url)];
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(UNAVAILABLE)));
    await expect.poll(() => store.problems).toEqual([expect.stringContaining('hints')]);
    proxy.resume();
    await expect.poll(() => resumed).toHaveBeenCalled();
    expect(await store.commit('other', 0, commitOf(1))).toBe(true);
  });

  it('lets its process end once closed, even if the server is silent', async () => {
    const proxy = await proxied(await freshStoreUrl(kind));
    const child = await startChild('close', proxy.url);
    proxy.stall();
    child.send('close');
    expect(await child.ended).toBe(0);
  });

  it('names the server and a remedy when nothing listens', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const message = expect.stringMatching(`${address}.*ECONNREFUSED.*Check that`);
    await expect(open(`${kind}://${address}`)).rejects.toMatchObject({ ...UNAVAILABLE, message });
  });

  it('outlives a crash of the server, with every acknowledged commit and with hints', async () => {
    const server = await untilTestEnds<StoreServer>(START_SERVER[kind]());
    const store = await open(server.url);
    const { changed, resumed } = await watch(store);
    await store.commit('cell', 0, commitOf(1, { puts: [blob(1)] }));
    await server.kill();
    await expect(store.commit('cell', 1, commitOf(2))).rejects.toMatchObject(UNAVAILABLE);
    await server.restart();
    await expect.poll(() => resumed).toHaveBeenCalled();
    expect(await store.read('cell', EVERYTHING)).toMatchObject({ version: 1, blobs: [blob(1)] });
    await (await open(server.url)).commit('cell', 1, commitOf(2));
    await expect.poll(() => changed).toHaveBeenCalledWith('cell', 2);
    expect(store.problems).toHaveLength(1);
  });
});
