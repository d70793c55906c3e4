import { randomBytes } from 'node:crypto';
import { packageFile } from '../../../packages/runtime/package-files.js';
import { proxyFor, startProxy, type TcpProxy } from '../../support/proxy.js';
import { freePort, startEtcd, startPostgres } from '../../support/servers.js';
import type { Journal } from '../journal.js';
import { unlessStuck } from '../patience.js';
import { SmallDisk } from './small-disk.js';
import { Victim } from './victim.js';

/** A service listens on 127.0.0.1 and is known by this address, where its proxy has the same port. */
const FRONT = '127.0.0.2';

/** Never killed, so that their memory has the whole run to grow in. They suffer every other fault. */
const SPARED = ['queue-default-1', 'state-etcd-1', 'runner-1', 'sink-1'];

export interface Link {
  readonly name: string;
  readonly proxies: readonly TcpProxy[];
}

export type ChaosCluster = Awaited<ReturnType<typeof startChaosCluster>>;

/** Three stores, and every kind of process with a proxy in front of it and another between it and its store. */
export async function startChaosCluster(journal: Journal, diskMegabytes: number) {
  const token = randomBytes(24).toString('hex');
  const postgres = await startPostgres();
  const etcd = await startEtcd({ members: 3 });
  const disk = new SmallDisk(diskMegabytes);
  const sinkDatabase = await postgres.freshUrl();

  const victims: Victim[] = [];
  const serviceLinks: Link[] = [];
  const storeLinks: Link[] = [];
  const ports = new Map<string, number>();
  const portOf = async (name: string) => ports.get(name) ?? ports.set(name, await freePort()).get(name)!;
  const addressOf = (id: string) => `${FRONT}:${ports.get(id)}`;
  const roots = ['state-default-1', 'state-default-2'];
  for (const id of roots) await portOf(id);
  process.prependOnceListener('exit', () => {
    for (const victim of victims) victim.abandon();
  });

  function add(id: string, file: string, args: string[]) {
    victims.push(new Victim({ id, file: packageFile(file), args, env: { DEADHEAT_TOKEN: token } }, journal));
  }

  async function serve(id: string, service: string, args: string[] = [], otherPorts: number[] = []) {
    const grpcPort = await portOf(id);
    const proxies = [grpcPort, ...otherPorts].map((port) => startProxy(port, { host: FRONT, port }));
    serviceLinks.push({ name: `callers of ${id}`, proxies: await Promise.all(proxies) });
    const place = ['--id', id, '--advertise', FRONT, '--grpc-port', `${grpcPort}`];
    add(id, 'dist/packages/cli/main.js', ['serve', service, ...place, '--root', roots.map(addressOf).join(), ...args]);
  }

  async function throughProxies(id: string, urls: string[]) {
    const proxies = await Promise.all(urls.map(proxyFor));
    storeLinks.push({ name: `${id} to its store`, proxies });
    return proxies;
  }
  const postgresFor = async (id: string, url: string) => (await throughProxies(id, [url]))[0]!.url;
  async function etcdFor(id: string) {
    const urls = etcd.members.map(({ endpoint }) => `etcd://${endpoint}`);
    return `etcd://${(await throughProxies(id, urls)).map(({ port }) => `127.0.0.1:${port}`).join()}`;
  }

  for (const kind of ['state', 'queue']) {
    const service = `${kind}-service`;
    await serve(`${kind}-disk`, service, ['--store', `disk=embedded:${disk.folder}`]);
    for (const twin of [1, 2]) {
      const [onPostgres, onEtcd] = [`${kind}-default-${twin}`, `${kind}-etcd-${twin}`];
      await serve(onPostgres, service, ['--store', `default=${await postgresFor(onPostgres, postgres.url)}`]);
      await serve(onEtcd, service, ['--store', `etcd=${await etcdFor(onEtcd)}`]);
    }
  }
  const storeServices = [...victims];
  const httpPort = await portOf('http');
  await serve('gateway', 'gateway', ['--port', `${httpPort}`], [httpPort]);
  for (const id of ['runner-1', 'runner-2', 'runner-3']) await serve(id, 'handler-runner');
  for (const id of ['sink-1', 'sink-2'])
    await serve(id, 'db-sink', ['--database', `default=${await postgresFor(id, sinkDatabase)}`]);
  const services = [...victims];

  /** Where a plain gRPC caller can go. Each routes to every backend. */
  const doors = [
    { queues: addressOf('gateway'), state: addressOf('gateway') },
    { queues: addressOf('queue-default-1'), state: addressOf('state-default-2') },
    { queues: addressOf('queue-etcd-2'), state: addressOf('state-default-1') },
  ];
  for (const [index, { queues, state }] of doors.entries())
    add(`two-phase-${index + 1}`, 'dist/examples/two-phase-handler/main.js', [queues, state]);

  const startAll = (some: Victim[]) => unlessStuck('processes to start', Promise.all(some.map((one) => one.start())));
  await startAll(services);

  return {
    url: `http://${addressOf('http')}`,
    token,
    doors,
    postgres,
    etcd,
    disk,
    sinkDatabase,
    victims,
    spared: victims.filter(({ id }) => SPARED.includes(id)),
    serviceLinks,
    storeLinks,
    /** Starts whatever is not running. */
    startAll: () => startAll(victims),
    /** After this, whatever a read gives has come from a store. */
    async forgetCaches() {
      await Promise.all(storeServices.map((service) => service.kill()));
      await startAll(storeServices);
    },
    async stop() {
      for (const victim of victims) victim.abandon();
      await Promise.all([postgres.stop(), etcd.stop()]);
    },
  };
}
