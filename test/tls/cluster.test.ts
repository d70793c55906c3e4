import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { connect as connectPlainly } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { SERVICES } from '../../packages/client/catalog-entries.js';
import { openConnection } from '../../packages/client/connection.js';
import { readClusterFile } from '../../packages/client/local-cluster-file.js';
import { connect } from '../../packages/client/public.js';
import { hostOf, portOf } from '../../packages/runtime/address.js';
import { valuesIn } from '../cluster/callers.js';
import { launch } from '../cluster/command.js';
import { newAuthority, renew } from '../support/certificates.js';
import { runCli, writeModule } from '../support/cluster.js';
import { sql, tempFolder } from '../support/servers.js';
import { hasServer } from '../support/stores.js';
import { startSecureEtcd, startSecurePostgres } from './servers.js';

// Every secret has this word in it.
const [token, PASSWORD] = ['planted-token', 'planted/p@ssword'];
const app = `app:${encodeURIComponent(PASSWORD)}`;
const authority = newAuthority();
const { ca } = authority;

const JOB = `
  import { defineHandler, defineQueue, defineService, defineSink, sql } from 'deadheat';
  const [input, output] = [defineQueue('in', { backend: 'fast' }), defineQueue('out')];
  export const copy = defineHandler({
    name: 'copy', inputs: [input], outputs: [output], state: () => 0,
    handle({ value }, ctx) {
      console.log('careless', Object.entries(process.env).filter(([name]) => /^(DEADHEAT|APP)_/.test(name)).join(' '));
      ctx.emit(output, value);
    },
  });
  export const save = defineSink({
    name: 'save', input: output, database: 'default',
    setup: [sql\`create table if not exists saved (value int)\`],
    write: ({ value }) => sql\`insert into saved values (\${value})\`,
  });
  export const lister = defineService({
    name: 'lister', placement: { total: 1 },
    start: ({ client }) => ({ list: async () => [await client.listQueues(), (await client.status()).problems] }),
  });`;

test.runIf(hasServer('postgres') && hasServer('etcd') && process.platform === 'linux')(
  'with mutual TLS and guarded stores, a job runs through a renewal, and no secret shows',
  async () => {
    const [postgres, etcd] = await Promise.all([
      startSecurePostgres(authority, PASSWORD),
      startSecureEtcd(authority, PASSWORD),
    ]);
    onTestFinished(() => Promise.all([postgres.stop(), etcd.stop()]));
    await etcd.enableAuth();
    const [files, forEtcd, cwd] = [authority.issue(), authority.issue(), tempFolder()];
    const firstKey = readFileSync(files.key, 'utf8');
    const database = `postgres://${app}@${postgres.address}/postgres?sslrootcert=${ca}`;
    const up = launch(
      [
        ...['up', writeModule(JOB), '--port', '0', '--runners', '1'],
        ...['--tls-cert', files.cert, '--tls-key', files.key, '--tls-ca', ca, '--tls-mutual'],
        `--store=fast=etcds://${app}@${etcd.address}?cacert=${ca}&cert=${forEtcd.cert}&key=${forEtcd.key}`,
        ...[
          '--database',
          'default=env:APP_DATABASE',
          '--database',
          `wrong=postgres://app@${postgres.address}/postgres?password=planted-too`,
        ],
      ],
      { cwd, env: { DEADHEAT_TOKEN: token, APP_DATABASE: database, DEADHEAT_LOG_LEVEL: 'debug' } },
    );
    await up.says(/HTTP {2}https:.*^ready$/ms);
    const { url, pid } = readClusterFile(join(cwd, '.deadheat'))!;

    // Beside the data folder, a command needs no settings.
    const { stdout: status } = await runCli(['status', '--json'], { cwd });
    const { nodes } = JSON.parse(status);
    const made = await runCli(['token', 'create', 'outsider', '--role', 'admin', '--json'], { cwd });
    const outsider = { url, token: JSON.parse(made.stdout).token, tls: { ca } };

    await expect(connect({ url, token, tls: { ca } })).rejects.toThrow('needs a valid client certificate');
    for (const options of [outsider, { url, token, tls: { ca, ...files } }]) {
      const { cluster } = await openConnection(options);
      cluster.close();
      expect(cluster.proxied).toBe(false);
    }
    const clients = [await connect(outsider), await connect({ ...outsider, viaGateway: true })];
    onTestFinished(() => Promise.all(clients.map((client) => client.close())));
    for (const [value, client] of clients.entries()) await client.append('in', { value });
    expect(await clients[0].call('lister', 'list')).toEqual([['in', 'out'], []]);

    const page = async (path: string) => {
      const headers = { authorization: `Bearer ${outsider.token}` };
      return text((await once(get(url + path, { ca: readFileSync(ca), headers }), 'response'))[0]);
    };
    renew(files, authority.issue({ hours: [-1, 48] }));
    const renewed = async () =>
      [...(await page('/metrics')).matchAll(/^deadheat_tls_certificate_expiry_seconds\S* (\d+)/gm)].filter(
        ([, seconds]) => Number(seconds) > Date.now() / 1_000 + 47 * 3_600,
      );
    await expect.poll(renewed).toHaveLength(nodes.length);
    await clients[0].append('in', { value: 2 });
    await expect.poll(() => valuesIn(clients[1], 'out')).toEqual([0, 1, 2]);
    await expect.poll(() => sql(postgres.url, 'select count(*)::int from saved')).toEqual([{ count: 3 }]);

    const commandLines = [pid, ...nodes.map((node) => node.pid)].map((id) =>
      readFileSync(`/proc/${id}/cmdline`, 'utf8'),
    );
    const { nodeOptions } = parse(readFileSync('deploy/helm/deadheat/values.yaml', 'utf8'));
    const flagsIn = (line: string) =>
      line
        .replace(/(?<=pool-size=)\d+/, '')
        .match(/--[\w=-]+/g)!
        .sort();
    expect(flagsIn(nodeOptions), "the chart's V8 flags").toEqual(flagsIn(commandLines[1].split('main.js')[0]));

    // All of 127/8 is this machine, so a port that listened on every interface would answer here.
    for (const address of [new URL(url).host, ...nodes.map((node) => node.address)]) {
      expect(hostOf(address)).toBe('127.0.0.1');
      await expect(once(connectPlainly(portOf(address), '127.0.0.2'), 'connect')).rejects.toThrow('ECONNREFUSED');
    }

    await Promise.all([postgres.kill(), etcd.kill()]);
    const impatient = await connect({ ...outsider, timeout: 500 });
    const outage = await impatient.append('in', { value: 3 }).catch((error) => error.message);
    await impatient.close();
    expect(outage).toContain('etcds://app:***@');
    await up.says(/careless.*APP_DATABASE,postgres:..app:\*\*\*@/);
    const pages = await Promise.all(['/v1/status', '/v1/backends', '/v1/cluster', '/metrics'].map(page));
    const shown = [up.output(), status, outage, ...pages, ...commandLines].join('\n');
    for (const secret of ['planted', outsider.token, firstKey.split('\n')[1]])
      expect(linesWith(secret, shown)).toEqual([]);
  },
);

const linesWith = (secret: string, all: string) => all.split('\n').filter((line) => line.includes(secret));

test.for([
  [/unknown option/, ['up', `--stroe=default=postgres://app:planted/word@db/app`]],
  [/takes NAME=VALUE/, ['up', '--store', `postgres://${app}@db/app`]],
  [/variable ABSENT, which is not set/, ['up', '--store', 'default=env:ABSENT']],
  [/unknown command/, ['--json', 'postgres://db/app?password=planted']],
  [/not their contents/, ['up', '--tls-cert', ca, '--tls-key=-----BEGIN PRIVATE KEY-----\nplanted']],
  [/has no key/, ['serve', 'gateway', '--tls-cert', ca]],
  [/needs --tls-cert/, ['serve', 'gateway', '--tls-ca', ca]],
  [/needs --tls-ca/, ['serve', 'gateway', '--tls-cert', ca, '--tls-key', ca, '--tls-mutual']],
] as const)('a command says %s, and shows no secret', async ([says, args]) => {
  const { code, stderr } = await runCli([...args], { env: { DEADHEAT_TOKEN: token } });
  expect([code > 0, stderr, linesWith('planted', stderr)]).toEqual([true, expect.stringMatching(says), []]);
  if (args[0] === '--json') expect(JSON.parse(stderr)).toMatchObject({ code: 'INVALID_ARGUMENT' });
});

test.for(SERVICES)('without a token, a %s opens no port', async (service) => {
  const args = ['serve', service, '--host', '127.0.0.2', '--metrics-port', '0'];
  expect(await runCli(args)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^UNAUTHENTICATED: Set DEADHEAT_TOKEN/),
  });
});
