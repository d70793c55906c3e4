import { fork } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { SERVICES } from '../../packages/client/catalog-entries.js';
import { connect } from '../../packages/client/public.js';
import { GetRecordsRequest, QueueServiceService } from '../../packages/protocol/generated/deadheat/v1/queue.js';
import { CLI, runCli, writeModule } from '../support/cluster.js';
import { freePort, tempFolder } from '../support/servers.js';
import { parseMetrics } from '../telemetry/prometheus.js';
import { grpcStream, http, valuesIn } from './callers.js';
import { launch } from './command.js';
import { countingJob } from './jobs.js';

const token = 'a-token';
const emptyStore = () => ['--store', `default=embedded:${tempFolder()}`];

test('a cluster put together by hand runs a job, refuses a wrong store, and drains on SIGTERM', async () => {
  const [rootPort, httpPort, grpcPort] = [await freePort(), await freePort(), await freePort()];
  const env = { DEADHEAT_TOKEN: token, DEADHEAT_ROOT: `127.0.0.1:${rootPort}` };
  const endpoint = { url: `http://127.0.0.1:${httpPort}`, grpc: `127.0.0.1:${grpcPort}`, token };
  const flags = {
    'queue-service': emptyStore(),
    'state-service': [...emptyStore(), '--port', `${rootPort}`],
    'handler-runner': ['--label', 'zone=a'],
    'db-sink': [],
    gateway: ['--port', `${httpPort}`, '--grpc-port', `${grpcPort}`],
  };
  const metricsPorts = new Map<string, number>();
  for (const service of SERVICES) metricsPorts.set(service, await freePort());
  const serve = (service: keyof typeof flags) =>
    launch(['serve', service, ...flags[service], '--id', service, '--metrics-port', `${metricsPorts.get(service)}`], {
      env,
    });
  const askOwnPort = (service: string, path: string, token = '') =>
    http({ ...endpoint, url: `http://127.0.0.1:${metricsPorts.get(service)}`, token }, `GET ${path}`);

  // The root comes last, and the others wait for it.
  const others = SERVICES.filter((service) => service !== 'state-service').map(serve);
  await expect.poll(() => http(endpoint, 'GET /healthz')).toMatchObject({ status: 200 });
  expect(await http(endpoint, 'GET /readyz')).toMatchObject({ status: 503 });
  await expect.poll(() => askOwnPort('queue-service', '/healthz')).toMatchObject({ status: 200 });
  expect(await askOwnPort('queue-service', '/readyz')).toMatchObject({ status: 503 });
  const services = [serve('state-service'), ...others];
  for (const service of services) await service.says('is ready');

  const client = await connect(endpoint);
  onTestFinished(() => client.close());
  await client.deploy(writeModule(countingJob('job')));
  await client.append('job-in', { value: 0 });
  await expect.poll(() => valuesIn(client, 'job-out')).toEqual([1]);

  for (const service of SERVICES) {
    expect(await askOwnPort(service, '/readyz')).toMatchObject({ status: 200 });
    for (const wrong of ['', 'another'])
      expect(await askOwnPort(service, '/metrics', wrong)).toMatchObject({ status: 401 });
    const series = parseMetrics((await askOwnPort(service, '/metrics', token)).text);
    expect(new Set(series.map(({ labels }) => labels.node))).toEqual(new Set([service]));
  }
  expect((await askOwnPort('handler-runner', '/metrics', token)).text).toContain(
    'deadheat_records_processed_total{deployment="job",shard="0",node="handler-runner"} 1\n',
  );

  for (const service of ['queue-service', 'state-service']) {
    const { code, stderr } = await runCli(['serve', service, ...emptyStore()], { env });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^WRONG_STORE: .*its own store/m)]);
  }
  const taken = await runCli(['serve', 'handler-runner', '--port', `${rootPort}`], { env });
  expect([taken.code, taken.stderr]).toEqual([1, expect.stringMatching(/^PORT_IN_USE/m)]);

  const waiting = http(endpoint, 'GET /v1/queues/job-out/partitions/0/records?from=1&wait=60s');
  const stream = grpcStream(endpoint, QueueServiceService.subscribe, GetRecordsRequest.create({ queue: 'job-out' }));
  await stream.next();
  const told = expect(stream.next()).rejects.toMatchObject({ code: 'UNAVAILABLE', status: 14 });
  for (const service of services.toReversed()) expect(await service.stop()).toBe(0);
  expect(await waiting).toMatchObject({ status: 200, body: { records: [], next: 1 } });
  await told;
});

test('a service that is waiting for the root stops on SIGTERM', async () => {
  const [httpPort, rootPort] = [await freePort(), await freePort()];
  const gateway = launch(['serve', 'gateway', '--port', `${httpPort}`, '--root', `127.0.0.1:${rootPort}`], {
    env: { DEADHEAT_TOKEN: token },
  });
  await expect.poll(async () => (await fetch(`http://127.0.0.1:${httpPort}/healthz`)).ok).toBe(true);
  expect(await gateway.stop()).toBe(0);
});

test.each([
  [/DEADHEAT_TOKEN/, ['gateway'], {}],
  [/--root/, ['handler-runner'], { DEADHEAT_TOKEN: token }],
  [/Use otlp, zipkin or none/, ['handler-runner'], { DEADHEAT_TOKEN: token, OTEL_TRACES_EXPORTER: 'jaeger' }],
  [/--store NAME=URL/, ['queue-service'], { DEADHEAT_TOKEN: token }],
  [/needs a URL like postgres/, ['db-sink', '--database', 'default=mysql://a'], { DEADHEAT_TOKEN: token }],
])('serve names what it lacks: %s', async (message, args, env) => {
  expect(await runCli(['serve', ...args], { env })).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test('a service that fails exits 1 under a process manager that forks it, too', async () => {
  const child = fork(CLI, ['serve', 'queue-service'], { env: { DEADHEAT_TOKEN: token }, execArgv: [], silent: true });
  expect(await once(child, 'exit')).toEqual([1, null]);
});
