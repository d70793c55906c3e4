import { expect } from 'vitest';
import { join } from '../../packages/grid/membership.js';
import { ServiceHost } from '../../packages/grid/service-host.js';
import { Supervisor } from '../../packages/grid/supervisor.js';
import { undeploy } from '../../packages/grid/undeploy.js';
import { rename } from '../../packages/grid/versions.js';
import { messageOf } from '../../packages/protocol/errors.js';
import { InstanceWatch } from '../sim/checkers/instances.js';
import { Grid } from '../sim/world/grid.js';
import { type ProbeOptions, Probes } from '../sim/world/probes.js';
import { nodeEntry } from '../sim/world/site.js';
import { counterModule } from './counter.js';
import { isRequest, type Stage, story } from './stage.js';

const LEADER = { name: 'leader' };
/** Keeps its module's rollout pending. */
const SLOW = { name: 'slow', startMs: 10_000 };

/** Deploys release 0 of these, while `runner-0` is the only runner. The others then join. */
async function startServices(stage: Stage, releases: ProbeOptions[][], runnerCount = 2) {
  const { sim, ledger, admin } = stage;
  const probes = new Probes();
  const watch = new InstanceWatch(sim, ledger.of('catalog'));
  const grid = new Grid(stage, (release, process) =>
    releases[release]!.map((one) => probes.define(one, release, process)),
  );
  const gateway = grid.startGateway('gateway');
  const runners = [grid.startNode('runner-0', 'handler-runner', { zone: 'a' })];
  await sim.sleep(100);
  await grid.deploy(admin, 0);
  while (runners.length < runnerCount) runners.push(grid.startNode(`runner-${runners.length}`, 'handler-runner'));
  await sim.sleep(100);
  const current = () => watch.currentOf(watch.all('deployment').find(({ name }) => name === LEADER.name)!);
  return { grid, gateway, runners, probes, current };
}

story('a cut-off singleton briefly runs twice, and the current one has the higher epoch', async (stage) => {
  const { runners, probes, current } = await startServices(stage, [[LEADER]]);
  const [old] = probes.running;

  runners[0]!.process.cutOff = true;
  await stage.sim.sleep(2_000);

  expect(probes.running.map(({ node }) => node)).toEqual(['runner-0', 'runner-1']);
  const successor = probes.running[1]!;
  expect(successor.epoch).toBeGreaterThan(old!.epoch);
  expect(current()).toMatchObject([{ node: 'runner-1', epoch: successor.epoch, ready: true }]);

  runners[0]!.process.cutOff = false;
  await stage.sim.sleep(60_000);
  expect(stage.admin.catalog.names('node')).toContain('runner-0');
  expect(probes.alive).toEqual([successor]);
});

for (const [what, placement] of [
  ['a singleton', { total: 1 }],
  ['a service that is becoming a singleton', { perNode: 1 }],
] as const) {
  story(`${what} that is placed again while its upgrade is pending is followed by a higher epoch`, async (stage) => {
    const { grid, probes, current } = await startServices(stage, [[{ ...LEADER, placement }], [LEADER, SLOW]]);
    const upgraded = grid.deploy(stage.admin, 1);
    await stage.sim.sleep(1_000);

    grid.workers[0]!.crash(new Error('The old version ran out of memory.'));
    await stage.sim.sleep(1_000);
    const replacement = probes.running.at(-1)!;
    expect(replacement.release).toBe(0);
    expect(probes.alive.filter(({ epoch }) => epoch > replacement.epoch)).toMatchObject([
      { release: 1, running: false },
    ]);
    await upgraded;
    await stage.sim.sleep(100);

    expect(probes.running.map(({ release }) => release)).toEqual([1, 1]);
    expect(current()[0]!.epoch).toBeGreaterThan(replacement.epoch);
  });
}

story('an upgrade to another placement that fails leaves a singleton where it was', async (stage) => {
  const everywhere = { ...LEADER, placement: { perNode: 1 }, startMs: 1_000, broken: true };
  const { grid, probes } = await startServices(stage, [[LEADER], [everywhere]], 12);
  const before = probes.alive;

  await expect(grid.deploy(stage.admin, 1)).rejects.toThrow('This release does not start.');
  await stage.sim.sleep(100);

  expect(probes.alive).toEqual(before);
});

story('an upgrade whose only node dies before it has started fails, and the old version stays', async (stage) => {
  const zoned = { ...LEADER, placement: { where: { zone: 'a' } }, startMs: 5_000 };
  const { grid, runners, probes } = await startServices(stage, [[LEADER], [zoned]]);
  const upgraded = grid.deploy(stage.admin, 1);
  await stage.sim.sleep(1_000);

  runners[0]!.retire();

  await expect(upgraded).rejects.toThrow('service leader: no node can run it.');
  expect(probes.running).toMatchObject([{ release: 0, node: 'runner-1' }]);
});

story('a worker that has no place for a moment does not report its code as loaded', async (stage) => {
  const everywhere = { ...LEADER, placement: { perNode: 1 } };
  await startServices(stage, [[everywhere]]);
  const cluster = await stage.client('latecomer');
  const host = new ServiceHost({
    cluster,
    deployment: cluster.catalog.get('deployment', LEADER.name)!,
    definition: new Probes().define({ ...everywhere, broken: true }, 0, cluster.world),
    node: 'latecomer',
    facilities: {} as never,
    describe: messageOf,
    crash() {},
  });
  const outcome = host.prepare([0]).then(() => 'loaded', messageOf);
  await stage.sim.sleep(100);

  await join(cluster, nodeEntry('latecomer', 'handler-runner'));

  expect(await outcome).toContain('This release does not start.');
});

story('a gateway that was cut off takes no healthy runner for dead', async (stage) => {
  const { gateway } = await startServices(stage, [[LEADER]], 4);
  const { version } = stage.admin.catalog;

  gateway.process.cutOff = true;
  await stage.sim.sleep(5_000);
  gateway.process.cutOff = false;
  await stage.sim.sleep(60_000);

  expect(stage.admin.catalog.version).toBe(version);
});

story('an undeploy that a rename overtakes says so, and does not claim to be done', async (stage) => {
  await startServices(stage, [[LEADER]]);
  const operator = await stage.client('operator');
  const swapping = stage.holdBack((message) => message.client.name === 'operator' && isRequest('push')(message));
  const outcome = undeploy(operator, 'leader', false).then(() => 'done', messageOf);
  await swapping.caught();

  await rename(stage.admin, 'leader', 'chief');
  swapping.release();

  expect(await outcome).toBe('leader has just been renamed. Undeploy chief.');
});

story('a supervisor stops reporting a problem once it has finished the deployment', async (stage) => {
  const { handler } = await counterModule(stage);
  const grid = new Grid(stage, () => [handler()]);
  grid.startNode('runner', 'handler-runner');
  const supervisor = new Supervisor(await stage.client('gateway', 100));
  void supervisor.run();
  await stage.sim.sleep(100);
  const outage = stage.holdBack((message) => isRequest('create')(message) && message.address.startsWith('state-other'));
  const deployed = grid.deploy(stage.admin, 1);
  await stage.sim.until('the supervisor has a problem', () => supervisor.problems.length > 0);

  outage.stop();
  await deployed;
  await stage.sim.sleep(5_000);

  expect(supervisor.problems).toEqual([]);
});
