import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { type Average, JOB } from '../../packages/cli/demo/job.js';
import { verify } from '../../packages/cli/demo/verify.js';
import { SERVICES } from '../../packages/client/catalog-entries.js';
import { type Client, connect } from '../../packages/client/public.js';
import { newAuthority } from '../support/certificates.js';
import { announceSkip, findProgram } from '../support/programs.js';
import { sql } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { startSecureEtcd, startSecurePostgres } from '../tls/servers.js';
import { type ApiServer, startApiServer } from './api-server.js';
import { CHART, helm, helmProgram } from './helm.js';
import { buildImage, type Image } from './image.js';
import { LocalNodes } from './local-nodes.js';

const apiServerProgram = await findProgram('kube-apiserver');
if (process.platform !== 'linux') announceSkip('only Linux gives each pod an address of its own on loopback');
const canRun =
  process.platform === 'linux' && helmProgram && apiServerProgram && hasServer('postgres') && hasServer('etcd');

const PASSWORD = 'pa$(POD_NAME)ss$$word';

let server: ApiServer;
let image: Image;

/** A release named `streams`, in a namespace whose pods run. */
async function newRelease(namespaceName: string) {
  const namespace = await server.createNamespace(namespaceName);
  const nodes = new LocalNodes(namespace, image);
  const token = async () => atob((await namespace.get('secrets', 'streams-deadheat-token')).data.token);
  const command = (verb: string, more: string[], values?: object) =>
    helm([verb, 'streams', ...more, '--namespace', namespaceName, '--timeout', '100s'], {
      values,
      kubeconfig: server.kubeconfig,
    }).catch((error) => {
      const logs = nodes.history.slice(-1).map(({ log }) => log);
      throw new Error([error.message, ...logs, ...nodes.faults].join('\n'));
    });
  return {
    namespace,
    nodes,
    token,
    install: (values?: object) => command('install', [CHART], values),
    upgrade: (values: object) => command('upgrade', [CHART, '--reset-values'], values),
    rollback: (revision: number) => command('rollback', [String(revision)]),
    test: () => command('test', []),
    uninstall: () => command('uninstall', []).then(() => nodes.settled()),
    /** As an application in the cluster would. */
    async connect(tls?: object) {
      vi.stubEnv('TEST_HOSTS_FILE', nodes.dnsEnv.TEST_HOSTS_FILE);
      const url = `${tls ? 'https' : 'http'}://streams-deadheat.${namespaceName}.svc:7420`;
      return connect({ url, token: await token(), tls });
    },
  };
}

async function valuesIn<T>(client: Client, queue: string) {
  const values: T[] = [];
  for await (const { value } of client.consume<T>(queue)) values.push(value);
  return values;
}

/** Bursts that fill the demo job's window, with rests that leave the cores to starting pods. Stopping gives the count. */
function feedDemo(client: Client) {
  let feeding = true;
  const fed = (async () => {
    let count = 0;
    for (; feeding; await sleep(500)) {
      const burst = () => Array.from({ length: 90 }, () => ({ value: count++ }));
      await Promise.all(JOB.inputs.map((queue) => client.append(queue, burst())));
    }
    return count;
  })();
  return () => {
    feeding = false;
    return fed;
  };
}

function greeter(name: string, greeting: string) {
  const source = `
    import { defineService } from 'deadheat';
    import { greeting } from './words.ts';
    export const service = defineService({ name: '${name}', placement: { total: 1 }, start: () => ({ greet: () => greeting() }) });`;
  return { source, files: { 'words.ts': `export const greeting = () => '${greeting} ' + process.env.AUDIENCE;` } };
}

describe.runIf(canRun)('the chart on a kube-apiserver, with its pods as local processes', () => {
  beforeAll(async () => {
    createRequire(import.meta.url)('./cluster-dns.cjs');
    // The server must be known, and so be stopped, also if the build fails.
    const building = buildImage();
    building.catch(() => {});
    server = await startApiServer(apiServerProgram!);
    image = await building;
  });
  afterAll(() => server?.stop());

  describe('with no values', () => {
    let release: Awaited<ReturnType<typeof newRelease>>;
    beforeAll(async () => {
      release = await newRelease('trial');
    });
    afterAll(() => release.nodes.stop());

    test('runs all five services, and says what a trial lacks', async () => {
      const notes = await release.install();
      expect(notes).toMatch(/THIS IS A TRIAL.*no twins.*one copy/s);
      await release.nodes.settled();
      const services = [...release.nodes.pods.values()].map(({ args }) => args[1]);
      expect(new Set(services)).toEqual(new Set(SERVICES));
    });

    test('refuses another store for a backend before it changes anything', async () => {
      const before = await release.namespace.list('statefulsets');
      const upgrade = release.upgrade({ backends: { default: { url: 'etcd://etcd:2379' } } });
      await expect(upgrade).rejects.toThrow('Backend default is an embedded store');
      expect(await release.namespace.list('statefulsets')).toEqual(before);
    });

    test('keeps its records and its token through an uninstall', async () => {
      const token = await release.token();
      const before = await release.connect();
      expect(await before.listQueues()).toEqual([]);
      await before.createQueue('kept');
      await before.append('kept', { value: 'still here' }).finally(() => before.close());
      const retention = (await release.namespace.list('statefulsets'))
        .filter(({ spec }) => spec.volumeClaimTemplates)
        .map(({ spec }) => spec.persistentVolumeClaimRetentionPolicy.whenDeleted);
      expect(retention).toEqual(['Retain', 'Retain']);

      await release.uninstall();
      expect(release.nodes.pods.size).toBe(0);
      const one = { replicas: 1 };
      await release.install({ handlerRunner: one, dbSink: one, gateway: one });
      await release.nodes.settled();
      expect(await release.token()).toBe(token);
      const after = await release.connect();
      expect(await valuesIn(after, 'kept').finally(() => after.close())).toEqual(['still here']);
    });
  });

  describe('on PostgreSQL and etcd, with mutual TLS', () => {
    const authority = newAuthority();
    const files = { ca: authority.ca, ...authority.issue({ names: ['*.production.svc'] }) };
    let [postgres, etcd] = [];
    let release: Awaited<ReturnType<typeof newRelease>>;
    let client: Client;
    let stopFeeding: () => Promise<number>;
    let [database, token] = ['', ''];
    let first;
    let second;
    const running = async () =>
      (await client.status()).deployments.filter(({ phase }) => phase === 'running').map(({ name }) => name);

    beforeAll(async () => {
      release = await newRelease('production');
      const withPassword = async () => (await freshStoreUrl('postgres')).replace('@', () => `:${PASSWORD}@`);
      [postgres, etcd] = await Promise.all([
        startSecurePostgres(authority, PASSWORD),
        startSecureEtcd(authority, PASSWORD),
      ]);
      await etcd.enableAuth();
      database = postgres.url;
      const stringData = {
        streams: await withPassword(),
        fast: `etcds://app:${PASSWORD}@${etcd.address}?cacert=/tls/store/ca.crt&cert=/tls/store/tls.crt&key=/tls/store/tls.key`,
        app: `postgres://app:${PASSWORD}@${postgres.address}/postgres?sslrootcert=/tls/databases/default/ca.crt`,
        other: await withPassword(),
      };
      const [ca, cert, key] = Object.values(files).map((file) => readFileSync(file, 'utf8'));
      const certificates = { 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key };
      await release.namespace.create('secrets', { metadata: { name: 'certificates' }, stringData: certificates });
      const tlsSecret = 'certificates';
      await release.namespace.create('secrets', { metadata: { name: 'urls' }, stringData });
      const from = (key: string) => ({ secret: { name: 'urls', key } });
      const audience = (value: string) => ({ env: [{ name: 'AUDIENCE', value }] });
      first = {
        tls: { secret: tlsSecret, mutual: true },
        backends: { default: from('streams'), Fast_etcd: { ...from('fast'), tlsSecret, replicas: 1 } },
        databases: { default: { ...from('app'), tlsSecret }, another: from('other') },
        modules: { demo: { path: '/opt/deadheat/examples/window-average.ts' }, greeter: greeter('greeter', 'hello') },
        env: ['DEMO_RIGHT_STORE', 'DEMO_STATE_STORE'].map((name) => ({ name, value: 'Fast_etcd' })),
        handlerRunner: audience('world'),
        ingress: { enabled: true, host: 'streams.example', tlsSecret: 'certificate' },
        networkPolicy: { egress: [{ ports: [{ port: 5432 }] }] },
      };
      second = {
        ...first,
        modules: { ...first.modules, greeter: greeter('welcomer', 'welcome'), more: greeter('added', 'hi') },
        handlerRunner: audience('all'),
      };
    });
    afterAll(async () => {
      await stopFeeding?.().catch(() => {});
      await client?.close();
      await release.nodes.stop();
      await Promise.all([postgres?.stop(), etcd?.stop()]);
    });

    test('an install deploys its modules, and each replica has its own address', async () => {
      expect(await release.install(first)).not.toContain('TRIAL');
      await release.nodes.settled();
      [client, token] = [await release.connect(files), await release.token()];
      await expect(release.connect({ ca: files.ca })).rejects.toThrow('needs a valid client certificate');
      expect(await client.call('greeter', 'greet')).toBe('hello world');

      const { nodes, deployments } = await client.status();
      expect(nodes.map(({ address }) => address).sort()).toEqual(
        [...release.nodes.pods.keys()].map((name) => `${name}.production.svc:7421`).sort(),
      );
      expect(
        nodes.filter(({ service }) => service === 'handler-runner').map(({ labels }) => [labels.machine, labels.zone]),
      ).toEqual([
        ['machine-0', 'east'],
        ['machine-1', undefined],
      ]);
      expect(nodes.find(({ service }) => service === 'db-sink')!.databases).toEqual(['another', 'default']);
      expect(deployments.find(({ name }) => name === JOB.handler)!.shards[0].store).toBe('Fast_etcd');
    });

    test('`helm test` uses every backend', async () => {
      await release.test();
      expect(release.nodes.lastLogOf('streams-deadheat-test')).toContain('backend: Fast_etcd, default');
    });

    test('an upgrade fails if its deployment does, and the old code runs on', async () => {
      const source = greeter('greeter', '').source.replace(
        'start: () =>',
        "start: () => Promise.reject(new Error('no luck')) ??",
      );
      const modules = { ...first.modules, greeter: { ...first.modules.greeter, source } };
      await expect(release.upgrade({ ...first, modules })).rejects.toThrow(/UPGRADE FAILED.*DEPLOY_FAILED.*no luck/s);
      expect(await client.call('greeter', 'greet')).toBe('hello world');
    });

    test('an upgrade restarts what changed, and then renames and deploys', async () => {
      stopFeeding = feedDemo(client);
      const pods = release.nodes.history.length;
      await release.upgrade({ ...second, renamed: { greeter: 'welcomer' } });
      expect(await client.call('welcomer', 'greet')).toBe('welcome all');
      expect(await running()).toEqual(['added', JOB.handler, JOB.sink, 'welcomer']);
      expect(await client.history('welcomer')).toHaveLength(2);
      await release.nodes.settled();
      const started = release.nodes.history.slice(pods).map(({ name }) => name.replace('streams-deadheat-', ''));
      expect([...new Set(started)].sort()).toEqual(['deploy', 'runner-0', 'runner-1']);
    });

    test("a rollback brings back that revision's modules and names, and undeploys later ones", async () => {
      await release.rollback(1);
      expect(await client.call('greeter', 'greet')).toBe('hello world');
      expect(await running()).toEqual([JOB.handler, JOB.sink, 'greeter']);
      expect(await client.history('greeter')).toHaveLength(3);
      expect(await client.history(JOB.handler)).toHaveLength(1);
      expect(await release.token()).toBe(token);
    });

    test('the demo job was exactly once through both', async () => {
      const acknowledged = await stopFeeding();
      const lags = async () =>
        (await client.status()).deployments.flatMap(({ shards }) => shards.map(({ lag }) => lag));
      await expect.poll(() => valuesIn(client, JOB.output).then(({ length }) => length)).toBe(acknowledged);
      await expect.poll(lags).toEqual([0, 0]);
      const inputs = await Promise.all(JOB.inputs.map(async (queue) => [queue, await valuesIn(client, queue)]));
      const checks = verify({
        inputs: Object.fromEntries(inputs),
        acknowledged,
        averages: await valuesIn<Average>(client, JOB.output),
        counter: Number((await sql(database, JOB.counterQuery))[0].count),
      });
      expect(checks.filter(({ passed }) => !passed)).toEqual([]);
    });

    test('a rollback fails if its deployment does', async () => {
      await expect(release.rollback(2)).rejects.toThrow(/rollback.*DEPLOY_FAILED.*no luck/s);
    });

    test('no secret shows in arguments, logs or any object but a Secret', async () => {
      const kinds = ['statefulsets', 'jobs', 'pods', 'services', 'ingresses', 'networkpolicies'];
      const objects = await Promise.all(kinds.map(release.namespace.list));
      expect(objects.filter(({ length }) => length === 0)).toEqual([]);
      const shown = JSON.stringify([objects, release.nodes.history.map(({ args, log }) => [args, log])]);
      const keyLine = readFileSync(files.key, 'utf8').split('\n')[1];
      expect([token, btoa(token), PASSWORD, keyLine].filter((secret) => shown.includes(secret))).toEqual([]);
    });

    test('an uninstall stops every pod in good order', async () => {
      await client.close();
      await release.nodes.settled();
      await release.uninstall();
      const kinds = ['statefulsets', 'services', 'configmaps', 'poddisruptionbudgets', 'networkpolicies', 'ingresses'];
      expect((await Promise.all(kinds.map(release.namespace.list))).flat()).toEqual([]);
      expect(release.nodes.faults).toEqual([]);
    });
  });
});
