import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Store } from '../../packages/store/store.js';
import { sql, startPostgres } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { blob, commitOf, open, proxied, UNAVAILABLE, untilTestEnds, upTo, versionOf } from './fixtures.js';

async function databaseWith(setting: string) {
  const url = await freshStoreUrl('postgres');
  await sql(url, `alter database ${new URL(url).pathname.slice(1)} set ${setting}`);
  return url;
}

/** Starts a call whose client freezes between Execute and Sync. Gives a way to thaw it. */
async function freezeBeforeSync<T>(call: () => Promise<T>) {
  const sync = vi.spyOn(pg.Connection.prototype, 'sync').mockImplementationOnce(() => {});
  const outcome = call();
  await expect.poll(() => sync).toHaveBeenCalled();
  const connection = sync.mock.contexts[0] as pg.Connection;
  sync.mockRestore();
  return () => {
    connection.sync();
    return outcome;
  };
}

/** Commits version 2 of the cell by hand, but only once `contender` is waiting for its row. */
async function beat<T>(url: string, contender: () => Promise<T>) {
  const winner = new pg.Client(url);
  await winner.connect();
  onTestFinished(() => winner.end());
  await winner.query('begin; update deadheat.cells set version = 2');
  const outcome = contender();
  const waiting = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
  await expect.poll(() => sql(url, waiting)).toHaveLength(1);
  await winner.query('commit');
  return outcome;
}

/** Runs `body` in a trigger as each change to a cell commits. */
function atCommit(url: string, body: string) {
  return sql(
    url,
    `create function hook() returns trigger language plpgsql as $$ begin ${body}; return null; end $$;
     create constraint trigger hook after insert or update or delete on deadheat.cells
       initially deferred for each row execute function hook()`,
  );
}

async function twins(url: string): Promise<[Store, Store]> {
  const stores = await Promise.all([open(url), open(url)]);
  await stores[0].commit('cell', 0, commitOf(1));
  return stores;
}

describe.skipIf(!hasServer('postgres'))('the postgres store', () => {
  afterEach(() => vi.restoreAllMocks());

  // Thawing succeeds only if the frozen call had not timed out, which would have freed any lock that it held.
  describe('with a client frozen between Execute and Sync', () => {
    test('lets its twin follow a commit that won', async () => {
      const [store, twin] = await twins(await freshStoreUrl('postgres'));
      const thaw = await freezeBeforeSync(() => store.commit('cell', 1, commitOf(2, { puts: [blob(1)] })));
      await expect.poll(() => twin.commit('cell', 2, commitOf(3, { puts: [blob(1)] }))).toBe(true);
      expect(await thaw()).toBe(true);
    });

    test('lets its twin follow a commit that waited and lost', async () => {
      const url = await freshStoreUrl('postgres');
      const [store, twin] = await twins(url);
      const thaw = await beat(url, () => freezeBeforeSync(() => store.commit('cell', 1, commitOf(2))));
      expect(await twin.commit('cell', 2, commitOf(3))).toBe(true);
      expect(await thaw()).toBe(false);
    });

    test('lets its twin follow a removal', async () => {
      const [store, twin] = await twins(await freshStoreUrl('postgres'));
      const thaw = await freezeBeforeSync(() => store.remove('cell', 1));
      await expect.poll(() => versionOf(twin, 'cell')).toBeUndefined();
      await twin.remove('cell', 1);
      await thaw();
    });
  });

  test('is set up by many processes at once', async () => {
    const url = await databaseWith("default_transaction_isolation = 'serializable'");
    const stores = await Promise.all(upTo(6).map(() => open(url)));
    const won = await Promise.all(stores.map((store) => store.commit('cell', 0, commitOf(1))));
    expect(won.filter(Boolean)).toHaveLength(1);
  });

  test('opens while another process is frozen in its set-up', async () => {
    const url = await freshStoreUrl('postgres');
    const proxy = await proxied(url);
    const { query } = pg.Connection.prototype;
    const spy = vi.spyOn(pg.Connection.prototype, 'query').mockImplementation(function (this: pg.Connection, text) {
      if (text.includes('create table')) proxy.stallReplies();
      query.call(this, text);
    });
    const frozen = open(proxy.url);
    await expect.poll(() => spy).toHaveBeenCalledWith(expect.stringContaining('create table'));
    spy.mockRestore();
    expect(await (await open(url)).commit('cell', 0, commitOf(1))).toBe(true);
    proxy.resume();
    expect(await versionOf(await frozen, 'cell')).toBe(1);
  });

  test('tells a loser that it lost where transactions are serializable by default', async () => {
    const url = await databaseWith("default_transaction_isolation = 'serializable'");
    const [store] = await twins(url);
    expect(await beat(url, () => store.commit('cell', 1, commitOf(2)))).toBe(false);
  });

  test.for([
    { setting: 'off', used: 'on' },
    { setting: 'remote_apply', used: 'remote_apply' },
  ])('commits with synchronous_commit $used where the default is $setting', async ({ setting, used }) => {
    const url = await databaseWith(`synchronous_commit = ${setting}`);
    const store = await open(url);
    await sql(url, 'create table seen (used text)');
    await atCommit(url, "insert into seen values (current_setting('synchronous_commit'))");
    await store.commit('cell', 0, commitOf(1));
    await store.commit('cell', 1, commitOf(2));
    await store.remove('cell', 2);
    expect(await sql(url, 'select used from seen')).toEqual([{ used }, { used }, { used }]);
  });

  test('acknowledges nothing that its synchronous replica lacks, whatever the statement timeout', async () => {
    const settings = { synchronous_standby_names: 'absent', synchronous_commit: 'off', statement_timeout: '1s' };
    const server = await untilTestEnds(startPostgres({ settings }));
    const store = await open(server.url);
    await expect(store.commit('cell', 0, commitOf(1))).rejects.toMatchObject(UNAVAILABLE);
    expect(await store.read('cell')).toBeUndefined();
  });

  test('reports a full disk, and writes again after it', async () => {
    const url = await freshStoreUrl('postgres');
    const store = await open(url);
    await atCommit(url, 'raise disk_full');
    await expect(store.commit('cell', 0, commitOf(1))).rejects.toMatchObject({ code: 'STORE_FULL' });
    await sql(url, 'drop function hook cascade');
    expect(await store.commit('cell', 0, commitOf(1))).toBe(true);
  });

  test("opens no connection for a step's commits, and few for a burst", async () => {
    const store = await open(await freshStoreUrl('postgres'));
    const connect = vi.spyOn(pg.Client.prototype, 'connect');
    await Promise.all(upTo(3).map((n) => store.commit(`step${n}`, 0, commitOf(1))));
    expect(connect).not.toHaveBeenCalled();
    await Promise.all(upTo(50).map((n) => store.commit(`cell${n}`, 0, commitOf(1))));
    expect(connect).toHaveBeenCalledTimes(3);
  });

  test('needs no more than a schema of its own, and says so without showing the password', async () => {
    const url = await freshStoreUrl('postgres');
    const user = `user_${new URL(url).pathname.slice(1)}`;
    await sql(url, `create user ${user}`);
    const userUrl = url.replace('postgres@', `${user}:secret@`);
    const message = expect.stringMatching(/^(?!.*secret).*permission denied.*schema named deadheat/);
    await expect(open(userUrl)).rejects.toMatchObject({ ...UNAVAILABLE, message });
    await sql(url, `create schema deadheat authorization ${user}`);
    expect(await (await open(userUrl)).commit('cell', 0, commitOf(1))).toBe(true);
  });

  test('refuses a standby', async () => {
    const server = await untilTestEnds(startPostgres());
    await (await open(server.url)).close();
    const [{ data_directory }] = await sql(server.url, 'show data_directory');
    writeFileSync(join(data_directory, 'standby.signal'), '');
    await server.restart();
    await expect(open(server.url)).rejects.toMatchObject({
      ...UNAVAILABLE,
      message: expect.stringContaining('standby'),
    });
  });
});
