import { describe, expect, onTestFinished, test } from 'vitest';
import { launch } from '../cluster/command.js';
import { failure, Grid, RUNNERS } from './grid.js';
import { counter, GATED_METHOD, GATED_START, service } from './modules.js';
import { FAULTS } from './runners.js';

const grid = new Grid();

const job = (options = {}) => [counter(), service('single', { total: 1 }), service('each', { perNode: 1 }, options)];

/** Every part of the job is where it belongs, and no record was lost or repeated. */
async function settlesOn(runners: string[]) {
  await expect.poll(() => grid.nodesOf('each')).toEqual(runners);
  await expect.poll(() => grid.nodesOf('single')).toEqual([expect.toBeOneOf(runners)]);
  await expect.poll(() => grid.twinsOf('count')).toEqual([runners.slice(0, 2).map(() => expect.toBeOneOf(runners))]);
  await grid.feed();
  await grid.counted();
}

describe('a running job', grid.options, () => {
  test.each([
    ['leave', 1],
    ['crash', 2],
    ['freeze', 1],
  ] as const)("is placed again after the %s of %i runners, with its singleton's", async (fault, count) => {
    await grid.deploy(job());
    await grid.feed();
    const before = await grid.who('single');
    const victims = [...new Set([before.node, ...RUNNERS])].slice(0, count);
    await Promise.all(victims.map((id) => grid.runners.fail(id, fault)));
    await settlesOn(RUNNERS.filter((id) => !victims.includes(id)));
    expect((await grid.who('single')).epoch).toBeGreaterThan(before.epoch);
  });

  test('has one singleton again once a frozen one wakes, and the epoch fences that off', async () => {
    const hooks = "run({ node, signal }) { signal.onabort = () => note('ended on ' + node); },";
    await grid.deploy(service('single', { total: 1 }, { hooks, methods: GATED_METHOD }));
    const old = await grid.who('single');
    const lost = expect(grid.client.call('single', 'wait')).rejects.toMatchObject(failure('OUTCOME_UNKNOWN', /silent/));
    await grid.noted(`waiting on ${old.node}`);
    await grid.runners.fail(old.node, 'freeze');
    const current = await grid.who('single', { idempotent: true });
    expect(current.epoch).toBeGreaterThan(old.epoch);
    await lost;
    await grid.runners.thaw(old.node);
    await grid.noted(`ended on ${old.node}`);
    expect(await grid.who('single')).toEqual(current);
    expect(grid.notes()).toEqual([`waiting on ${old.node}`, `ended on ${old.node}`]);
  });

  test('finishes the calls that are under way on a runner that leaves', async () => {
    await grid.deploy(service('single', { total: 1 }, { methods: GATED_METHOD }));
    const { node } = await grid.who('single');
    const call = grid.client.call('single', 'wait').catch((error) => error);
    await grid.noted(`waiting on ${node}`);
    const leaving = grid.runners.fail(node, 'leave');
    await expect.poll(() => grid.runners.listed()).not.toContain(node);
    expect((await grid.who('single')).node).not.toBe(node);
    grid.open('answer');
    expect(await call).toBe(node);
    await leaving;
  });
});

describe('a deployment that is under way completes', grid.options, () => {
  const slowJob = () => job({ start: GATED_START });
  const allStarting = () => grid.noted(...RUNNERS.map((id) => `starting on ${id}`));
  const deployThrough = async (change: () => unknown) => {
    const deploying = grid.deploy(slowJob());
    await Promise.race([deploying, allStarting()]);
    await change();
    grid.open('start');
    expect(await deploying).toMatchObject({
      createdQueues: ['in', 'out'],
      deployments: Array(3).fill({ changed: true }),
    });
  };

  test('when a runner joins', async () => {
    await deployThrough(() => grid.runners.start('b2'));
    expect(await grid.nodesOf('each')).toEqual([...RUNNERS, 'b2']);
    await settlesOn([...RUNNERS, 'b2']);
  });

  test.each(FAULTS)('when two runners %s at once', async (fault) => {
    await deployThrough(() => Promise.all(['a1', 'b1'].map((id) => grid.runners.fail(id, fault))));
    expect(await grid.who('single')).toMatchObject({ node: 'a2' });
    await settlesOn(['a2']);
  });

  test('when the gateway dies, and its client learns the result from the next', async () => {
    await deployThrough(() => grid.cluster.signal('gateway-1', 'SIGKILL'));
    expect(await grid.client.history('each')).toHaveLength(1);
  });

  test('when its client has died and no gateway answers', async () => {
    const command = launch(['deploy', grid.module(slowJob())], { env: grid.cluster.env });
    await allStarting();
    await command.stop('SIGKILL');
    onTestFinished(() => void grid.cluster.signal('gateway-1', 'SIGCONT'));
    grid.cluster.signal('gateway-1', 'SIGSTOP');
    grid.open('start');
    await expect.poll(() => grid.who('each')).toMatchObject({ release: 1 });
  });

  test('when the whole cluster restarts, and what ran before runs again', async () => {
    await grid.deploy(service('earlier', { total: 1 }), 'earlier');
    const before = await grid.who('earlier');
    await deployThrough(async () => {
      for (const id of RUNNERS) await grid.runners.fail(id, 'crash');
      for (const { id } of grid.cluster.local.processes) grid.cluster.signal(id, 'SIGKILL');
      await grid.runners.keepOnly(RUNNERS);
    });
    await settlesOn(RUNNERS);
    expect((await grid.who('earlier')).epoch).toBeGreaterThan(before.epoch);
  });
});
