import { stateLogs } from '../../../packages/client/catalog-entries.js';
import type { Cluster } from '../../../packages/client/cluster.js';
import { undeploy } from '../../../packages/grid/undeploy.js';
import { lastStepOf } from '../checkers/shards.js';
import { Grid } from '../world/grid.js';
import { Chain } from './chain.js';
import { actor, all, tolerating, type Workload } from './workload.js';

/** The chain goes through the real grid: deployed, replaced or undeployed, and moved off nodes that fall silent. */
export const grid: Workload = async (site) => {
  const { sim, admin, ledger } = site;
  const { random } = sim;
  const plan = random.pick([['deploy'], ['deploy', 'deploy'], ['deploy', 'undeploy', 'deploy']]);
  // An undeployed handler has no hold, and would rightly refuse to skip what was cleaned meanwhile.
  const chain = new Chain(site, plan.length > 2 ? 0 : 0.3);
  await chain.create();
  const nodes = new Grid(site, (release, process) => chain.definitions(release, process));
  for (let gateway = random.int(1, 2); gateway > 0; gateway--) nodes.startGateway(`gateway-${gateway}`);
  const runners = Array.from({ length: random.int(2, 3) }, (_, n) => nodes.startNode(`runner-${n}`, 'handler-runner'));
  const sinks = chain.sinkInput ? [0, 1].map((twin) => nodes.startNode(`sink-${twin}`, 'db-sink')) : [];
  const members = site.services.length + runners.length + sinks.length;
  await sim.until('the nodes have joined', () => admin.catalog.names('node').length === members);

  let deployed = false;
  const deployRelease = async (cluster: Cluster, release: number) => {
    const done = (await tolerating(nodes.deploy(cluster, release), 'DEPLOY_FAILED')) !== undefined;
    deployed ||= done;
    return done;
  };
  const undeployFirst = async (cluster: Cluster) => {
    await undeploy(cluster, 'first', false);
    const { inputs } = chain.stages[0]!;
    const held = inputs.flatMap((input) => chain.historiesOf(input)).some(({ head }) => head.holds.length > 0);
    sim.check(!held, () => 'An undeployed handler still holds its input.');
    const stopped = cluster.catalog.get('deployment', 'first')!;
    for (const [shard, { id }] of stateLogs(stopped).entries()) {
      const { generation, outbox } = lastStepOf(ledger.of(id));
      sim.check(generation === stopped.generation && outbox.length === 0, () => `The undeployed ${id} is not sealed.`);
      chain.trails.get('first')![shard]!.checkState(ledger.of(id));
    }
    return true;
  };
  const operator = actor(site, 'operator', plan.length + 1, (cluster) => async (turn) => {
    if (plan[turn] === 'undeploy') return (await tolerating(undeployFirst(cluster))) === true;
    return turn === plan.length || deployRelease(cluster, turn + 1);
  });
  const waits = [operator, ...chain.feed(() => deployed)];
  const deploymentOf = (name: string) => admin.catalog.get('deployment', name)!;
  return {
    async finish() {
      if (random.chance(0.3)) random.pick(runners).retire();
      await all(waits);
      await chain.drained();
      await admin.catalog.catchUp();
      await sim.until('the newest code has every shard', () =>
        chain.stages
          .map(({ name }) => deploymentOf(name))
          .every((one) => stateLogs(one).every(({ id }) => lastStepOf(ledger.of(id)).generation === one.generation)),
      );
    },
    verify: () => chain.verify((name) => deploymentOf(name).id),
  };
};
