import { holdNameOf, partitionLogs, stateLogs } from '../../../packages/client/catalog-entries.js';
import type { Cluster } from '../../../packages/client/cluster.js';
import type { Definition } from '../../../packages/grid/manifest.js';
import { undeploy } from '../../../packages/grid/undeploy.js';
import { defineHandler } from '../../../packages/sdk/handler.js';
import { defineQueue } from '../../../packages/sdk/queue.js';
import { lastStepOf } from '../checkers/shards.js';
import { Grid } from '../world/grid.js';
import { actor, all, tolerating, type Workload } from './workload.js';
import { Writers } from './writers.js';

const NAME = 'reader';

/** Two operators deploy, undeploy and purge one name at once. What is left must be just what the catalog says. */
export const operators: Workload = async (site) => {
  const { sim, admin, ledger } = site;
  const { random } = sim;
  const { catalog } = admin;
  const queues = [defineQueue('left'), defineQueue('right')];
  const formats = await site.createQueues(queues);
  // Releases differ in their inputs, so holds come and go.
  const grid = new Grid(site, (release) => {
    const inputs = queues.filter((_, index) => release % 3 !== index);
    return [defineHandler({ name: NAME, inputs, handle() {} }) as Definition];
  });
  for (const twin of [0, 1]) {
    grid.startGateway(`gateway-${twin}`);
    grid.startNode(`runner-${twin}`, 'handler-runner');
  }
  await sim.until('the nodes have joined', () => catalog.names('node').length === site.services.length + 2);

  const operate = (cluster: Cluster) =>
    random.chance(0.65)
      ? tolerating(grid.deploy(cluster, random.int(1, 6)), 'DEPLOY_FAILED')
      : tolerating(undeploy(cluster, NAME, random.chance(0.5)), 'DEPLOYMENT_NOT_FOUND');
  const waits = [
    ...[0, 1].map((twin) => actor(site, `operator-${twin}`, 2, (cluster) => () => operate(cluster))),
    new Writers(site, formats[0]!).plain('producer', 2),
  ];

  const settled = () =>
    catalog.version === ledger.of('catalog').head.end &&
    catalog.all('chore').length === 0 &&
    catalog.all('rollout').every(({ result }) => result) &&
    catalog.all('deployment').every(({ phase }) => phase === 'running' || phase === 'stopped');
  return {
    async finish() {
      await all(waits);
      await sim.until('nothing is half done', settled);
    },
    async verify() {
      await sim.until('nothing is half done', settled);
      const deployment = catalog.get('deployment', NAME);
      const registers = ledger.all.filter(({ id, head }) => id.endsWith('.0') && head.policy?.compact && !head.deleted);
      const expected = deployment ? stateLogs(deployment)[0]!.id : '';
      sim.check(registers.map(({ id }) => id).join() === expected, () => 'A purge left state, or took too much.');

      for (const { entry } of formats) {
        const { id, head } = ledger.of(partitionLogs(entry)[0]!.id);
        const reads = deployment?.phase === 'running' && deployment.inputs.includes(entry.name);
        const [holds, due] = [head.holds.map(({ name }) => name).join(), reads ? holdNameOf(deployment) : ''];
        sim.check(holds === due, () => `${id} has the holds "${holds}", where "${due}" are due.`);
        if (!reads) continue;
        const step = () => lastStepOf(registers[0]!);
        const caughtUp = () => step().generation === deployment.generation && step().cursors[id]!.offset === head.end;
        await sim.until(`the newest code has read ${id}`, caughtUp);
      }
    },
  };
};
