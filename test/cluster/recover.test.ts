import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { sql, tempFolder } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { deploymentStatus, valuesIn } from './callers.js';
import { DocumentedHttp } from './documented-http.js';

let cluster: TestCluster;
let database = '';

/** NAME numbers its values, so that 'a' and 'b' become 'a1' and 'b2', and NAME-sink saves those. */
async function job(name: string) {
  await cluster.deploy(`import { defineHandler, defineQueue, defineSink, sql } from 'deadheat';
const [input, output] = [defineQueue('${name}-in'), defineQueue('${name}-out')];
export const count = defineHandler({ name: '${name}', inputs: [input], outputs: [output], state: () => ({ count: 0 }),
  handle: ({ value }, ctx) => ctx.emit(output, value + ++ctx.state.count) });
export const save = defineSink({ name: '${name}-sink', input: output,
  setup: [sql\`create table ${name} (id serial, value text)\`],
  write: ({ value }) => sql\`insert into ${name} (value) values (\${value})\` });`);
  const rows = async () => (await sql(database, `select value from ${name} order by id`)).map(({ value }) => value);
  const send = (value: string) => cluster.client.append(`${name}-in`, { value }, { idempotencyKey: value });
  return {
    send,
    output: () => valuesIn(cluster.client, `${name}-out`),
    hasRows: (...values: string[]) => expect.poll(rows).toEqual(values),
    /** A step for each. */
    async feed(...values: string[]) {
      for (const value of values) {
        await send(value);
        await expect.poll(async () => (await rows()).at(-1)?.[0]).toBe(value);
      }
    },
  };
}

function halts(name: string) {
  const codes = async () =>
    (await deploymentStatus(cluster.client, name)).shards[0]!.replicas.map(({ blocked }) => blocked?.code);
  return expect.poll(codes).toEqual(['STORE_ROLLED_BACK', 'STORE_ROLLED_BACK']);
}

const recover = async (name: string) => {
  const { findings, applied } = await cluster.client.recover(name, { confirm: true });
  expect(applied).toBe(true);
  return findings;
};

/** Gives what puts the tables' rows back as they are now, and then cuts every connection as a restore would. */
async function backUp(url: string, tables: string[], where = 'true') {
  const copy = (table: string) => `copy_of_${table.replace('.', '_')}`;
  const each = (statements: (table: string) => string) => tables.map(statements).join('; ');
  const snapshot = 'set transaction isolation level repeatable read';
  await sql(
    url,
    `${snapshot}; ${each((table) => `drop table if exists ${copy(table)}; create table ${copy(table)} as select * from ${table} where ${where}`)}`,
  );
  return async () => {
    await sql(
      url,
      `lock ${tables.join()}; ${each((table) => `delete from ${table} where ${where}; insert into ${table} select * from ${copy(table)}`)}`,
    );
    await sql(
      url,
      'select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()',
    );
  };
}

describe.runIf(hasServer('postgres'))('PostgreSQL restored under running processes', () => {
  let store = '';
  const backUpStore = (...namespaces: string[]) =>
    backUp(store, ['deadheat.cells', 'deadheat.blobs'], `namespace = any('{${namespaces}}')`);
  beforeAll(async () => {
    [store, database] = [await freshStoreUrl('postgres'), await freshStoreUrl('postgres')];
    cluster = await startCluster({
      stores: { default: store },
      databases: { default: database },
      env: { DEADHEAT_LOG_LEVEL: 'silent' },
    });
  });
  afterAll(() => cluster.stop());

  test('the queue store, which producers refill: the command says what was lost, asks, and resumes', async () => {
    const { feed, send, output, hasRows } = await job('queues');
    await feed('a');
    const restore = await backUpStore('queue');
    await feed('b', 'c', 'd');
    await restore();
    await send('x');
    await Promise.all([halts('queues'), halts('queues-sink')]);

    const [status, asked] = await Promise.all([cluster.cli(['status']), cluster.cli(['recover', 'queues'])]);
    expect(status.stdout).toContain('`deadheat recover queues-sink`');
    expect(asked).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
    expect(asked.stdout).toContain('queues-in, partition 0 has lost 3 records that it had read, at offsets 1 to 3');
    expect(asked.stdout).toContain('queues-out, partition 0 has lost 3 batches');
    await halts('queues');
    expect(await cluster.cli(['recover', 'queues', '--yes'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Recovered queues\n$/),
    });

    const api = await DocumentedHttp.open(cluster.local);
    const post = (body: object) => api.ask('POST /v1/deployments/queues-sink/recover', body);
    expect(await post({})).toMatchObject({ status: 409, body: { code: 'CONFIRMATION_NEEDED' } });
    expect((await post({ confirm: true })).body).toMatchObject({
      applied: true,
      findings: [{ kind: 'input-lost', from: 1, to: 4 }],
    });
    await hasRows('a1', 'b2', 'c3', 'd4', 'x5');
    expect(await output()).toEqual(['a1', 'x5']);
  });

  test('the state store with the catalog: nothing is lost or repeated', async () => {
    const { feed, send, hasRows } = await job('state');
    await feed('a');
    const restore = await backUpStore('state');
    await feed('b');
    await cluster.client.pause('state-sink');
    await cluster.client.resume('state-sink');
    await feed('c');
    await restore();
    await send('x');
    await Promise.all([halts('state'), halts('state-sink')]);

    expect(await recover('state')).toMatchObject([{ kind: 'replay', from: 1, to: 3 }]);
    expect(await recover('state-sink')).toMatchObject([{ kind: 'restart' }]);
    await hasRows('a1', 'b2', 'c3', 'x4');
  });

  test('both, while the sink keeps its rows', async () => {
    const { feed, hasRows } = await job('whole');
    await feed('a');
    const restore = await backUpStore('queue', 'state');
    await feed('b', 'c');
    await restore();
    await Promise.all([halts('whole'), halts('whole-sink')]);

    expect(await recover('whole')).toMatchObject([{ kind: 'restart' }]);
    expect(await recover('whole-sink')).toMatchObject([{ kind: 'input-lost', from: 1, to: 3 }]);
    await feed('x');
    await hasRows('a1', 'b2', 'c3', 'x2');
  });

  test("the sink's database: it writes the rest again by itself", async () => {
    const { feed, hasRows } = await job('saved');
    await feed('a');
    const restore = await backUp(database, ['saved', 'deadheat_positions']);
    await feed('b', 'c');
    await restore();
    await feed('x');

    await hasRows('a1', 'b2', 'c3', 'x4');
    expect(await recover('saved-sink')).toEqual([]);
  });
});

test.runIf(hasServer('postgres'))(
  'an embedded state store that was restored while all was stopped',
  async ({ onTestFinished }) => {
    const [data, backup] = [tempFolder(), tempFolder()];
    const state = join(data, 'stores', 'default', 'state');
    database = await freshStoreUrl('postgres');
    const start = async () => {
      cluster = await startCluster({ data, databases: { default: database }, env: { DEADHEAT_LOG_LEVEL: 'silent' } });
    };
    await start();
    onTestFinished(() => cluster.stop());
    const { feed, send, hasRows } = await job('stopped');
    await feed('a');
    await cluster.stop();
    cpSync(state, backup, { recursive: true });
    await start();
    await feed('b', 'c');
    await cluster.stop();
    rmSync(state, { recursive: true });
    cpSync(backup, state, { recursive: true });
    await start();
    await send('x');
    await halts('stopped');

    expect(await recover('stopped')).toMatchObject([{ kind: 'replay', from: 1, to: 3 }]);
    await hasRows('a1', 'b2', 'c3', 'x4');
  },
);
