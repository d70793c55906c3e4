import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreKind } from '../packages/store/url.js';
import { writeModule } from '../test/support/cluster.js';
import { percentile, report } from './figures.js';
import { JOB, type Rig, withCluster } from './rig.js';
import { followOutput, now, sendAtRate } from './workload.js';

const REDEPLOYS = 20;
const FAULTS = 4;
const REST_MS = 1_500;

const spread = (values: number[]) => ({ 'median ms': percentile(values, 0.5), 'worst ms': percentile(values, 1) });

function serviceSource(name: string, placement: string, release: number) {
  return `
    import { defineService } from 'deadheat';
    export const service = defineService({
      name: '${name}',
      placement: ${placement},
      start: ({ node, epoch }) => ({
        who: () => ({ node, epoch, release: ${release} }),
        spin(ms) { for (const end = Date.now() + ms; Date.now() < end; ); },
      }),
    });`;
}

interface Who {
  node: string;
  epoch: number;
  release: number;
}

async function timeDeployments({ client }: Rig) {
  const tookMs: number[] = [];
  for (let nth = 0; nth < 5; nth++) {
    await sleep(REST_MS);
    const startedAt = now();
    await client.deploy(writeModule(serviceSource(`fresh-${nth}`, '{ perNode: 1 }', nth)));
    tookMs.push(now() - startedAt);
    await client.undeploy(`fresh-${nth}`, { purge: true });
  }
  report('deploy a service to three runners', spread(tookMs));
}

/** Each redeploy replaces the benchmark's handler and a service that is being called. */
async function timeRedeploys({ client }: Rig) {
  const module = writeModule('');
  const deploy = (release: number) => {
    writeFileSync(module, `export * from ${JSON.stringify(JOB)};${serviceSource('upgraded', '{ total: 1 }', release)}`);
    return client.deploy(module);
  };
  await deploy(0);
  let [lastAt, longestMs, calls, calling] = [Infinity, 0, 0, true];
  const output = followOutput(client, (_, at) => {
    [longestMs, lastAt] = [Math.max(longestMs, at - lastAt), at];
  });
  const stop = sendAtRate(client, 1_000);
  // A failed call rejects this, and fails the run.
  const called = (async () => {
    for (; calling; await sleep(10), calls++) await client.call('upgraded', 'who');
  })();
  await sleep(5_000);
  const gapsMs: number[] = [];
  for (let release = 1; release <= REDEPLOYS; release++) {
    longestMs = 0;
    await deploy(release);
    if (((await client.call('upgraded', 'who')) as Who).release !== release)
      throw new Error('The old version answered.');
    await sleep(REST_MS);
    gapsMs.push(longestMs);
  }
  calling = false;
  await called;
  await output.finish(await stop());
  report(`longest gap in each of ${REDEPLOYS} redeploys`, { ...spread(gapsMs), 'calls, none failed': calls });
}

async function timeFailovers(rig: Rig) {
  const { client } = rig;
  const who = () => client.call('upgraded', 'who', [], { idempotent: true }) as Promise<Who>;
  const racing = async () =>
    (await client.status()).deployments[0]!.shards[0]!.replicas.filter(({ up }) => up).map(({ node }) => node);
  const after = async (signal: NodeJS.Signals, node: string, recovered: () => Promise<unknown>) => {
    const startedAt = now();
    rig.signal(node, signal);
    await recovered();
    const tookMs = now() - startedAt;
    if (signal === 'SIGSTOP') rig.signal(node, 'SIGCONT');
    while ((await client.status()).nodes.filter(({ service, up }) => service === 'handler-runner' && up).length < 3)
      await sleep(200);
    await sleep(REST_MS);
    return tookMs;
  };
  for (const signal of ['SIGKILL', 'SIGSTOP'] as const) {
    const [singletonMs, twinMs]: [number[], number[]] = [[], []];
    for (let nth = 0; nth < FAULTS; nth++) singletonMs.push(await after(signal, (await who()).node, who));
    for (let nth = 0; nth < FAULTS / 2; nth++) {
      const [lost] = await racing();
      const replaced = async () => {
        for (let nodes = await racing(); nodes.length < 2 || nodes.includes(lost!); nodes = await racing())
          await sleep(50);
      };
      twinMs.push(await after(signal, lost!, replaced));
    }
    report(`a singleton answers again after ${signal}`, spread(singletonMs));
    report(`a twin is replaced after ${signal}`, spread(twinMs));
  }
}

async function checkBusyRunners({ client }: Rig) {
  await client.deploy(writeModule(serviceSource('busy', '{ perNode: 1 }', 0)));
  const epochs = async () =>
    (await client.status()).deployments.flatMap(({ instances }) => instances.map(({ epoch }) => epoch)).join();
  const before = await epochs();
  const busy = client.service<{ spin(ms: number): void }>('busy');
  await Promise.all([0, 1, 2].map(() => busy.spin(8_000)));
  report('three runners at full CPU for 8 s', { 'taken for dead': (await epochs()) === before ? 'none' : 'SOME' });
}

export async function grid(store: StoreKind) {
  if (store !== 'embedded') return;
  // A killed runner stays down until its work has been placed elsewhere.
  await withCluster(store, { runners: 3, restartAfterMs: 3_500 }, async (rig) => {
    for (const measure of [timeDeployments, timeRedeploys, timeFailovers, checkBusyRunners]) await measure(rig);
  });
}
