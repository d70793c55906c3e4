import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { NO_POSITION } from '../../packages/engine/sink-database.js';
import { type Sql, sql as statement } from '../../packages/sdk/sql.js';
import { PostgresSink } from '../../services/db-sink/postgres-sink.js';
import { startCluster } from '../support/cluster.js';
import { proxyFor } from '../support/proxy.js';
import { sql, startPostgres } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { deploymentStatus, upTo } from './callers.js';

const SLOT = { sink: 's', partition: 0 };
const at = (version: number) => ({ ...NO_POSITION, version });
const rowsIn = async (url: string) => (await sql(url, 'select n from t order by n')).map(({ n }) => n);

async function databaseWith(...settings: string[]) {
  const url = await freshStoreUrl('postgres');
  await sql(url, 'create table t (n integer)');
  for (const setting of settings) await sql(url, `alter database ${new URL(url).pathname.slice(1)} set ${setting}`);
  return url;
}

async function replicaOn(url: string) {
  const replica = new PostgresSink('default', url, 'cluster', 60_000);
  onTestFinished(() => replica.close());
  await replica.position(SLOT);
  return replica;
}

/** Holds up steps that run WAIT, in the middle of their transactions. */
const WAIT = 'select pg_advisory_xact_lock_shared(1)';
async function closedGate(url: string) {
  const gate = new pg.Client(url);
  await gate.connect();
  await gate.query('select pg_advisory_lock(1)');
  const waiting = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
  return {
    holds: (count: number) => expect.poll(() => sql(url, waiting)).toHaveLength(count),
    open: () => gate.end(),
  };
}

describe.runIf(hasServer('postgres'))('a step', () => {
  test.each(['on', 'off'])('stores values exactly with standard_conforming_strings %s', async (mode) => {
    const url = await databaseWith(`standard_conforming_strings = ${mode}`);
    const texts = ["'); drop table v; --", "\\'", '\\', '$$ $q$ $function$ $1', '\\u0000 %s', '\r\n\t', '😀\uFEFF', ''];
    const [big, bytes] = [2n ** 63n - 1n, Buffer.from([0, 39, 92, 255])];
    const inserts = texts.map(
      (text) => statement`insert into v values (${text}, ${{ text }}, ${big}, ${bytes}, ${0.1 + 0.2})`.text,
    );
    await sql(url, 'create table v (text text, json jsonb, big bigint, bytes bytea, real float8)');
    await (await replicaOn(url)).commit(SLOT, at(0), at(1), inserts);
    expect(await sql(url, 'select * from v')).toEqual(
      texts.map((text) => ({ text, json: { text }, big: '9223372036854775807', bytes, real: 0.1 + 0.2 })),
    );
  });

  test.each(['read committed', 'serializable'])(
    'that loses under %s commits nothing, and hears who won',
    async (level) => {
      const url = await databaseWith(`default_transaction_isolation = '${level}'`);
      const [winner, loser] = await Promise.all([replicaOn(url), replicaOn(url), replicaOn(url)]);
      for (const version of [0, 1]) {
        const gate = await closedGate(url);
        const won = winner.commit(SLOT, at(version), at(version + 1), [WAIT, 'insert into t values (1)']);
        await gate.holds(1);
        const lost = loser.commit(SLOT, at(version), at(version + 1), ['insert into t values (2)']);
        await gate.holds(2);
        const [, ...outcomes] = await Promise.all([gate.open(), won, lost]);
        expect(outcomes).toEqual([{ outcome: 'won' }, { outcome: 'lost', position: at(version + 1) }]);
      }
      expect(await rowsIn(url)).toEqual([1, 1]);
    },
  );

  test('that deadlocks with another shard runs again, and blames no record', async () => {
    const url = await databaseWith("deadlock_timeout = '20ms'");
    await sql(url, 'insert into t values (0), (1)');
    const [replica, gate] = await Promise.all([replicaOn(url), closedGate(url)]);
    const lock = (n: number) => `update t set n = n where n = ${n}`;
    const steps = [0, 1].map((n) =>
      replica.commit({ ...SLOT, partition: n }, at(0), at(1), [lock(n), WAIT, lock(1 - n)]),
    );
    await gate.holds(2);
    await gate.open();
    expect(await Promise.all(steps)).toEqual([{ outcome: 'won' }, { outcome: 'won' }]);
  });

  test.each([
    ['rows', "select repeat('x', 1000) from generate_series(1, 50000)"],
    ['notices', "do $$ begin for i in 1..50000 loop raise warning '%', repeat('x', 1000); end loop; end $$"],
  ])('whose client freezes blocks no twin, however many %s it makes', async (_, noisy) => {
    const url = await databaseWith();
    const [proxy, gate] = await Promise.all([proxyFor(url), closedGate(url)]);
    const [frozen, twin] = [await replicaOn(proxy.url), await replicaOn(url)];
    onTestFinished(() => proxy.close());
    const unheard = frozen.commit(SLOT, at(0), at(1), [WAIT, noisy, 'insert into t values (1)']);
    await gate.holds(1);
    proxy.stall();
    await gate.open();
    await expect.poll(() => twin.position(SLOT), { timeout: 10_000 }).toEqual(at(1));
    expect(await twin.commit(SLOT, at(1), at(2), ['insert into t values (2)'])).toEqual({ outcome: 'won' });
    proxy.resume();
    expect([await unheard, await rowsIn(url)]).toEqual([{ outcome: 'won' }, [1, 2]]);
  });

  test.each([
    [false, 'insert into t values (1 / 0)'],
    [false, "do $$ begin raise 'Not that one.'; end $$"],
    [true, 'insert into t (missing) values (1)'],
    [true, 'set role pg_monitor; insert into t values (1)'],
  ])('is refused with outage %s for: %s', async (outage, refused) => {
    const outcome = await (await replicaOn(await databaseWith())).commit(SLOT, at(0), at(1), ['select 1', refused]);
    expect(outcome).toMatchObject({ outcome: 'rejected', statement: 1, outage });
  });

  test("that loses is not sent the winner's dead letters, which a frozen client would leave unread", async () => {
    const replica = await replicaOn(await databaseWith());
    const won = {
      ...at(1),
      outbox: [{ log: { kind: 'queue', backend: 'default', id: 'q.0' }, batch: 'A'.repeat(1_500_000) }],
    };
    await replica.commit(SLOT, at(0), won, []);
    expect(await replica.commit(SLOT, at(0), at(1), [])).toEqual({ outcome: 'lost' });
    expect(await replica.commit(SLOT, await replica.position(SLOT), at(2), [])).toEqual({ outcome: 'won' });
  });

  test('commits synchronously where the default is not to', async () => {
    const url = await databaseWith('synchronous_commit = off');
    // A deferred trigger sees the setting that the commit runs with.
    await sql(
      url,
      `create table seen (setting text);
       create function note() returns trigger language plpgsql as
         $$ begin insert into seen values (current_setting('synchronous_commit')); return null; end $$;
       create constraint trigger noted after insert on t initially deferred for each row execute function note()`,
    );
    await (await replicaOn(url)).commit(SLOT, at(0), at(1), ['insert into t values (1)']);
    expect(await sql(url, 'select * from seen')).toEqual([{ setting: 'on' }]);
  });
});

describe.runIf(hasServer('postgres'))('statements that repeat', () => {
  const TABLE = `create table v (n int primary key, text text, json jsonb, bytes bytea, days interval day, kind text);
    create unique index on v (text) where kind = 'a'`;
  const ODD = ["'); drop table v; --", '\\', '$1 $$', '', null, '😀'];
  /** Whether it is prepared, and its statements for a number. */
  const CASES: Record<string, [boolean, (n: number) => Sql | Sql[]]> = {
    'an upsert': [
      true,
      (n) => statement`insert into v values (${n % 7}, ${ODD[n % 6]}, ${{ n }}, ${Uint8Array.of(n)})
        on conflict (n) do update set text = concat(v.text, excluded.text), json = excluded.json; `,
    ],
    'two that rest on their order': [
      true,
      (n) => [
        statement`insert into v (n, text) values (${n}, '')`,
        statement`update ${statement`v`} set text = text || ${n} where n > ${n - 3} -- the last three`,
      ],
    ],
    'bytes where text would do': [true, (n) => statement`insert into v values (${n}, length(${Uint8Array.of(1, n)}))`],
    'an interval with fields': [false, (n) => statement`insert into v (n, days) values (${n}, ${n})`],
    'two in one template': [
      false,
      (n) => statement`insert into v values (${n}); insert into v select -max(n) - 1 from v`,
    ],
    'a value with no type': [false, (n) => statement`insert into v values (${n}, concat(${n}, 'x'))`],
    'a partial index': [
      false,
      (n) => statement`insert into v (n, text, kind) values (${n}, ${n % 5}, 'a')
        on conflict (text) where kind = ${'a'} do nothing`,
    ],
  };

  test('give what they would one at a time, and are prepared where that is the same', async () => {
    const url = await databaseWith();
    await sql(url, TABLE);
    const replica = await replicaOn(url);
    const countPrepared =
      'insert into t select count(*) from pg_prepared_statements where generic_plans + custom_plans > 50';
    let version = 0;
    const rowsAfter = async (statements: (Sql | string)[]) => {
      const step = ['deallocate all', 'truncate t, v', ...statements, countPrepared];
      expect(await replica.commit(SLOT, at(version), at(++version), step)).toEqual({ outcome: 'won' });
      return sql(url, 'select * from v order by n');
    };
    for (const [name, [isPrepared, write]] of Object.entries(CASES)) {
      const statements = upTo(60).flatMap(write);
      const plain = await rowsAfter(statements.map(({ text }) => text));
      expect(plain.length, name).toBeGreaterThan(4);
      expect(await rowsAfter(statements), name).toEqual(plain);
      expect((await rowsIn(url))[0] > 0, name).toBe(isPrepared);
    }
  });

  test("name the one that is refused, and follow a change of their column's type", async () => {
    const url = await databaseWith();
    const replica = await replicaOn(url);
    const inserts = upTo(100).map((n) => statement`insert into t values (${n === 70 ? 0.5 : n})`);
    expect(await replica.commit(SLOT, at(0), at(1), inserts)).toMatchObject({ statement: 70, outage: false });
    await sql(url, 'alter table t alter n type float8');
    expect(await replica.commit(SLOT, at(0), at(1), inserts)).toEqual({ outcome: 'won' });
    expect(await rowsIn(url)).toEqual([0, 0.5, ...upTo(100).filter((n) => n > 0 && n !== 70)]);
  });
});

test.runIf(hasServer('postgres'))(
  'a sink stops exactly at a refused row, outlives its database, and makes dead letters',
  async () => {
    const server = await startPostgres({
      settings: { synchronous_commit: 'off', default_transaction_isolation: 'serializable' },
    });
    onTestFinished(() => server.stop());
    const { client, deploy, stop } = await startCluster({ runners: 1, databases: { default: server.url } });
    onTestFinished(stop);
    const job = (setup: string, options = '') => `import { defineQueue, defineSink, sql } from 'deadheat';
    export const save = defineSink({
      name: 'save', input: defineQueue('numbers'), setup: [sql\`${setup}\`], ${options}
      write: ({ value }) => sql\`insert into t values (\${value})\`,
    });`;
    await expect(deploy(job('create tabel t'))).rejects.toThrow(
      /Nothing was deployed[\s\S]*setup failed: syntax error/,
    );
    await deploy(job('create table t (n integer constraint picky check (n <> 321))'));
    await client.append(
      'numbers',
      upTo(500).map((value) => ({ value })),
    );
    const replicas = async () => (await deploymentStatus(client, 'save')).shards[0]!.replicas;
    const blocked = { message: expect.stringContaining('picky'), record: { offset: 321, value: '321' } };
    await expect.poll(replicas).toMatchObject([{ blocked }, { blocked }]);
    expect(await rowsIn(server.url)).toEqual(upTo(321));

    await sql(server.url, 'alter table t drop constraint picky');
    await expect.poll(() => rowsIn(server.url)).toEqual(upTo(500));
    const appending = (async () => {
      for (const n of upTo(200)) await client.append('numbers', { value: 500 + n });
    })();
    await expect.poll(async () => (await rowsIn(server.url)).length).toBeGreaterThan(500);
    await server.kill();
    await appending.then(() => client.append('numbers', { value: 700 }));
    const down = { code: 'STORE_UNAVAILABLE', message: expect.stringMatching(/Database default: .*--database/) };
    await expect.poll(replicas).toMatchObject([{ blocked: down }, { blocked: down }]);
    await server.restart();
    await expect.poll(() => rowsIn(server.url)).toEqual(upTo(701));

    // Its setup, a plain `create table`, must not run again.
    await client.pause('save').then(() => client.resume('save'));
    await client.append('numbers', { value: 701 });
    await expect.poll(() => rowsIn(server.url)).toEqual(upTo(702));

    await sql(server.url, 'truncate t');
    await deploy(
      job(
        'alter table t add constraint picky check (n <> 321)',
        "deadLetter: defineQueue('refused'), retry: { attempts: 2 },",
      ),
    );
    await client.append(
      'numbers',
      upTo(500).map((value) => ({ value })),
    );
    await expect.poll(() => rowsIn(server.url)).toEqual(upTo(500).filter((n) => n !== 321));
    await sql(server.url, 'alter table t rename to elsewhere');
    await client.append('numbers', { value: 500 });
    const waiting = {
      code: 'OUTAGE',
      message: expect.stringContaining('42P01'),
      tries: expect.toSatisfy((tries) => tries > 3),
    };
    await expect.poll(replicas).toMatchObject([{ blocked: waiting }, { blocked: waiting }]);
    const letters = [];
    for await (const { value } of client.consume('refused')) letters.push(value);
    expect(letters).toMatchObject([{ record: { value: 321 }, cause: { message: expect.stringContaining('picky') } }]);
  },
);
