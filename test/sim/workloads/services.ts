import type { Cluster } from '../../../packages/client/cluster.js';
import { setPaused } from '../../../packages/grid/activation.js';
import { undeploy } from '../../../packages/grid/undeploy.js';
import { rename } from '../../../packages/grid/versions.js';
import { defineQueue } from '../../../packages/sdk/queue.js';
import { InstanceWatch } from '../checkers/instances.js';
import { isRelease, unmetRules } from '../checkers/placement.js';
import { Grid } from '../world/grid.js';
import type { Site } from '../world/site.js';
import { Churn } from './churn.js';
import { Releases } from './releases.js';
import { actor, all, type Running, tolerating, type Workload } from './workload.js';

const TURNS = 3;
/** Longer than a node may be silent, and than a runner leaves a task to the gateways. */
const STEADY_MS = 2_500;

interface Size {
  readonly runners: number;
  readonly runnersMax: number;
  readonly operators: number;
  readonly churnEvents: number;
  /** Of the module's exports, in the release that is deployed before the faults. */
  readonly share: number;
}

/** Services of every placement and a handler, which operators keep changing while runners come and go. */
export const services: Workload = (site) => {
  const { random } = site.sim;
  const [runners, operators, churnEvents] = [random.int(1, 4), random.int(1, 2), random.int(1, 6)];
  return underChurn(site, { runners, runnersMax: 6, operators, churnEvents, share: 0.3 });
};

/** The same with 50 runners. */
export const crowd: Workload = (site) => {
  site.sim.scheduler.eventsMax *= 20;
  const share = site.sim.random.pick([0.3, 0.6, 1]);
  return underChurn(site, { runners: 50, runnersMax: 50, operators: 2, churnEvents: 20, share });
};

async function underChurn(site: Site, size: Size): Promise<Running> {
  const { sim, admin, ledger } = site;
  const { random } = sim;
  const input = defineQueue('input', { partitions: random.int(1, 2) });
  await site.createQueues([input]);
  const releases = new Releases(sim, input);
  const catalog = new InstanceWatch(sim, ledger.of('catalog'));
  watchReleases(site, releases, catalog);
  const grid = new Grid(site, releases.load);
  // Every copy of the catalog reads every swap, and in a crowd that is most of the cost.
  grid.servicesConnect = size.runners < 10;
  const churn = new Churn(sim, grid, size.runnersMax);
  for (let gateway = random.int(1, 2); gateway > 0; gateway--) grid.startGateway(`gateway-${gateway}`);
  while (churn.runners.length < size.runners) churn.join();
  await sim.until('the nodes have joined', () => catalog.names('node').length === site.services.length + size.runners);
  await grid.deploy(admin, releases.next(size.share));

  const deploy = (cluster: Cluster) => tolerating(grid.deploy(cluster, releases.next(0.3)), 'DEPLOY_FAILED', 'NO_NODE');
  const operators = Array.from({ length: size.operators }, (_, n) =>
    actor(
      site,
      `operator-${n}`,
      TURNS,
      (cluster) => () => (random.chance(0.55) ? deploy(cluster) : change(site, cluster)),
    ),
  );
  churn.schedule(size.churnEvents, TURNS);

  const firstUnmet = (): string | undefined => {
    const runners = churn.runners.map(({ entry }) => entry);
    return unmetRules({ catalog, ledger, runners, workers: grid.workers, probes: releases.probes.alive }).next().value;
  };
  return {
    async finish() {
      await all(operators);
      await converge(site, firstUnmet);
    },
    async verify() {
      sim.check(!firstUnmet(), () => `After late messages, it no longer holds that ${firstUnmet()}.`);
      for (const instance of catalog.all('instance')) {
        const { agent } = churn.runners.find(({ entry }) => entry.id === instance.node)!;
        const { result } = await agent!.invoke({ ...instance, catalogVersion: 0, method: 'epoch', arguments: '' });
        sim.check(Number(result) === instance.epoch, () => `An instance on ${instance.node} answers with ${result}.`);
      }
    },
  };
}

function watchReleases({ sim, ledger }: Site, releases: Releases, catalog: InstanceWatch): void {
  releases.probes.onRun = ({ node, epoch }) =>
    sim.check(catalog.currentEpochs.has(epoch), () => `An instance that was never current runs on ${node}.`);
  ledger.of('catalog').batchListeners.push(() => {
    for (const release of releases.broken) {
      const deployed = catalog.all('deployment').some(({ bundle }) => isRelease(bundle, release));
      sim.check(!deployed, () => `Release ${release} was deployed, though it starts nowhere.`);
    }
  });
}

/** Anything but a deployment. Another operator may have got there first, so a refusal is no fault. */
function change({ sim: { random } }: Site, cluster: Cluster): Promise<unknown> {
  const { catalog } = cluster;
  const name = random.pick(catalog.names('deployment')) ?? 'single';
  const paused = catalog.all('deployment').find((one) => one.paused);
  const changes = [
    () => undeploy(cluster, name, random.chance(0.5)),
    () => rename(cluster, name, `renamed-${random.id()}`),
    () => setPaused(cluster, paused?.name ?? name, !paused),
    () => setPaused(cluster, undefined, true).then(() => setPaused(cluster, undefined, false)),
  ];
  return tolerating<unknown>(random.pick(changes)(), 'DEPLOYMENT_NOT_FOUND', 'NOT_RUNNING');
}

/** An assignment that is right and then changes again does not count. */
async function converge({ sim, ledger }: Site, firstUnmet: () => string | undefined): Promise<void> {
  const versionNow = () => ledger.of('catalog').head.end;
  let steady = { version: versionNow(), since: sim.now };
  await sim.sleep(STEADY_MS);
  await sim.until(
    () => firstUnmet() ?? 'the catalog stops changing',
    () => {
      if (steady.version !== versionNow()) steady = { version: versionNow(), since: sim.now };
      return sim.now - steady.since >= STEADY_MS && !firstUnmet();
    },
  );
}
