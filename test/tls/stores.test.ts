import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Etcd3 } from 'etcd3';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../packages/store/open.js';
import { postgresAddress } from '../../packages/store/postgres-address.js';
import { PostgresSink } from '../../services/db-sink/postgres-sink.js';
import { newAuthority, renew } from '../support/certificates.js';
import { hasServer } from '../support/stores.js';
import { startSecureEtcd, startSecurePostgres } from './servers.js';

const PASSWORD = 'planted/p@ssword';
const app = `app:${encodeURIComponent(PASSWORD)}`;
const [authority, stranger] = [newAuthority(), newAuthority('another CA')];
const { ca } = authority;

async function open(url: string) {
  const store = await openStore(url, { namespace: 'queue', onProblem() {} });
  onTestFinished(() => store.close());
  return store;
}

const commit = (store, cell: string, version = 1) =>
  store.commit(cell, version - 1, { version, head: Buffer.from('head'), puts: [], deletes: [] });

async function expectRefusal(attempt: Promise<unknown>, says: RegExp) {
  const { message } = await attempt.then(
    () => new Error('It worked.'),
    (error) => error,
  );
  expect(message).toMatch(says);
  expect(message).not.toContain('planted');
}

describe.runIf(hasServer('postgres'))('PostgreSQL', () => {
  let server: Awaited<ReturnType<typeof startSecurePostgres>>;
  beforeAll(async () => {
    server = await startSecurePostgres(authority, PASSWORD);
  });
  afterAll(() => server?.stop());
  const urlOf = (user: string, query: string, host = '127.0.0.1') =>
    `postgres://${user}@${server.address.replace('127.0.0.1', host)}/postgres?${query}`;
  const sinkPosition = async (url: string) => {
    const sink = new PostgresSink('default', url, 'cluster', 10_000);
    onTestFinished(() => sink.close());
    return sink.position({ sink: 'sink', partition: 0 });
  };
  const own = authority.issue({ subject: 'certified' });

  test.for([
    ['a password', app, `sslmode=verify-full&sslrootcert=${ca}`],
    ['a certificate', 'certified', `sslrootcert=${ca}&sslcert=${own.cert}&sslkey=${own.key}`],
    ['any name', app, `sslmode=verify-ca&sslrootcert=${ca}`, 'localhost'],
    ['no check', app, 'sslmode=no-verify'],
    ["libpq's require", app, 'sslmode=require&uselibpqcompat=true'],
  ])('a store and a sink work over TLS with %s', async ([name, user, query, host]) => {
    const url = urlOf(user!, query!, host);
    expect(await commit(await open(url), name!.replace(/\W/g, ''))).toBe(true);
    expect(await sinkPosition(url)).toBeDefined();
  });

  test.for([
    [/not signed by a CA.*sslrootcert/, app, 'sslmode=require'],
    [/not signed by a CA.*sslrootcert/, app, `sslmode=verify-ca&sslrootcert=${stranger.ca}`],
    [/not for localhost/, app, `sslmode=require&sslrootcert=${ca}`, 'localhost'],
    [/add sslmode=verify-full/, app, ''],
    [/password authentication failed/, 'app:planted-wrong', `sslrootcert=${ca}`],
    [/sslcert and sslkey/, 'certified', `sslrootcert=${ca}`],
    [/CA \/absent can't be read/, app, 'sslrootcert=/absent'],
    [/but no sslMode/, app, 'sslMode=require'],
    [/one of disable/, app, 'ssl=yes'],
    [/percent-encoded/, 'localhost:1/planted', ''],
  ] as const)('a store and a sink say %s', async ([says, user, query, host]) => {
    await expectRefusal(open(urlOf(user, query, host)), says);
    await expectRefusal(sinkPosition(urlOf(user, query, host)), says);
  });

  test('each new connection shows the certificate that is on disk, or the last whole one', async () => {
    const files = authority.issue({ subject: 'somebody else' });
    const address = postgresAddress(urlOf('certified', `sslrootcert=${ca}&sslcert=${files.cert}&sslkey=${files.key}`));
    const pool = new pg.Pool({ ...address, maxUses: 1 });
    onTestFinished(() => pool.end());
    await expect(pool.query('select')).rejects.toThrow('certificate authentication failed');
    renew(files, own);
    expect((await pool.query('select')).rowCount).toBe(1);
    rmSync(files.key);
    expect((await pool.query('select')).rowCount).toBe(1);
  });
});

describe.runIf(hasServer('etcd'))('etcd', () => {
  let server: Awaited<ReturnType<typeof startSecureEtcd>>;
  beforeAll(async () => {
    server = await startSecureEtcd(authority, PASSWORD, '2s');
  });
  afterAll(() => server?.stop());
  const own = authority.issue();
  const files = `cacert=${ca}&cert=${own.cert}&key=${own.key}`;

  test('a store goes on as logins are turned on, its token expires and roles change', async () => {
    const url = `etcds://${app}@${server.address}?${files}`;
    const store = await open(url);
    expect(await commit(store, 'cell', 1)).toBe(true);
    await server.enableAuth();
    expect(await commit(store, 'cell', 2)).toBe(true);
    const heard: unknown[] = [];
    (await open(url)).watch({ changed: (_cell, version) => heard.push(version), resumed: () => heard.push('on') });
    await expect.poll(() => heard).toEqual(['on']);

    await sleep(3_000);
    expect(await commit(store, 'cell', 3)).toBe(true);
    const root = new Etcd3({ hosts: server.endpoint, auth: { username: 'root', password: PASSWORD } });
    await root.auth.roleAdd({ name: 'another' }).finally(() => root.close());
    expect(await commit(store, 'cell', 4)).toBe(true);
    await expect.poll(() => heard).toEqual(['on', 3, 4]);
  });

  test.for([
    [/user and the password/, `etcds://app:planted-wrong@HOST?${files}`],
    [/user and the password/, `etcds://HOST?${files}`],
    [/readwrite on the URL's prefix/, `etcds://${app}@HOST/other?${files}`],
    [/not signed by a CA.*cacert/, `etcds://${app}@HOST?${files}&cacert=${stranger.ca}`],
    [/cert and key/, `etcds://${app}@HOST?cacert=${ca}`],
    [/use etcds:/, `etcd://${app}@HOST`],
    [/does not speak TLS/, `etcds://${app}@PLAIN?${files}`],
    [/CA \/absent can't be read/, `etcds://${app}@HOST?cacert=/absent`],
  ] as const)('a store says %s', ([says, url]) =>
    expectRefusal(open(url.replace('HOST', server.address).replace('PLAIN', server.endpoint)), says),
  );
});
