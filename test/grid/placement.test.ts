import { describe, expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../packages/runtime/package-files.js';
import { failure, Grid, RUNNERS } from './grid.js';
import { counter, service } from './modules.js';

const grid = new Grid();

describe('placement', grid.options, () => {
  test('by count and label holds when deploy returns, and a runner that joins takes only its share', async () => {
    const { notes } = await grid.deploy([
      service('single', { total: 1 }),
      service('each', { perNode: 1 }),
      service('capped', { total: 7, perNode: 2 }),
      service('zoned', { where: { zone: 'b' } }),
    ]);
    expect(notes).toEqual([expect.stringContaining('capped has room for 6 of its 7')]);
    const single = await grid.who('single');
    const placed = () => Promise.all(['single', 'each', 'capped', 'zoned'].map((name) => grid.nodesOf(name)));
    const twoEach = [...RUNNERS, ...RUNNERS].sort();
    expect(await placed()).toEqual([[single.node], RUNNERS, twoEach, ['b1']]);
    const { instances } = await grid.status('capped');

    await grid.runners.start('b2');
    await expect.poll(placed).toEqual([[single.node], [...RUNNERS, 'b2'], [...twoEach, 'b2'], ['b1', 'b2']]);
    expect(await grid.who('single')).toEqual(single);
    expect((await grid.status('capped')).instances).toEqual(expect.arrayContaining([...instances]));
  });

  test('follows a change of nothing but the filter, and refuses one that no runner passes', async () => {
    const inZone = (zone: string) => grid.deploy(service('zoned', { total: 4, where: { zone } }));
    await inZone('a');
    expect(await grid.nodesOf('zoned')).toEqual(['a1', 'a1', 'a2', 'a2']);
    await inZone('b');
    await expect(inZone('c')).rejects.toMatchObject(failure('NO_NODE', /serve handler-runner --label zone=c/));
    expect(await grid.nodesOf('zoned')).toEqual(['b1', 'b1', 'b1', 'b1']);
  });

  test('keeps twins in different zones, and in one only when it must', async () => {
    await grid.deploy(counter('count', { partitions: 12 }));
    await expect.poll(() => grid.twinsOf('count')).toEqual(Array(12).fill([expect.stringMatching(/^a/), 'b1']));
    await grid.runners.fail('b1', 'leave');
    await expect.poll(() => grid.twinsOf('count')).toEqual(Array(12).fill(['a1', 'a2']));
  });

  test("by affinity reads its shard's state without the store, and follows the shard", async () => {
    await grid.deploy([
      counter('count', { partitions: 4, replicas: 1 }),
      service('beside', { affinity: { handler: 'count', key: 'k' } }, { methods: 'read: (key) => ctx.state(key)' }),
    ]);
    const { read } = grid.client.service<{ read(key?: string): number | undefined }>('beside');
    const [{ partition }] = await grid.feed();
    await expect.poll(() => read()).toBe(1);
    const { node } = await grid.who('beside');
    expect((await grid.twinsOf('count'))[partition]).toEqual([node]);
    const keys = [...'abcdefgh'];
    await grid.client.append(
      'in',
      keys.map((key) => ({ key, value: 0 })),
    );
    await expect
      .poll(() => Promise.all([...keys, 'unseen'].map((key) => read(key))))
      .toEqual([...keys.map(() => 1), undefined]);

    const thaw = () => void grid.cluster.signal('state-default-1', 'SIGCONT');
    onTestFinished(thaw);
    grid.cluster.signal('state-default-1', 'SIGSTOP');
    expect(await read()).toBe(1);
    thaw();

    await grid.runners.fail(node, 'crash');
    await grid.feed();
    const moved = await grid.who('beside', { idempotent: true });
    await expect.poll(() => read()).toBe(2);
    await expect.poll(async () => (await grid.twinsOf('count'))[partition]).toEqual([moved.node]);
  });

  test('is shown by the examples', async () => {
    for (const name of ['services', 'labelled-service']) await grid.cli('deploy', packageFile(`examples/${name}.ts`));
    const { client } = grid;
    expect(await client.call('greeter', 'hello', ['Ada'])).toMatch(/^hello Ada, from release 1 on [ab]\d$/);
    expect(await client.call('local', 'where')).toMatch(/^a\d$/);
    expect(await client.call('till', 'where')).toMatchObject({ epoch: expect.any(Number) });
    expect(await grid.nodesOf('probe')).toEqual(RUNNERS);
    await expect.poll(() => client.call('dashboard', 'cents')).toBeGreaterThanOrEqual(250);
  });
});
