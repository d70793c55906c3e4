import { describe, expect, test } from 'vitest';
import { upTo } from '../cluster/callers.js';
import { sql } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { failure, Grid } from './grid.js';
import { counter, GATED_START, saver, service } from './modules.js';

let database = '';
const grid = new Grid(async () => {
  if (!hasServer('postgres')) return {};
  database = await freshStoreUrl('postgres');
  return { databases: { default: database } };
});

const single = (name: string, release = 1) => service(name, { total: 1 }, { release });

describe('a module that no longer has an export', grid.options, () => {
  test('is refused until that is renamed, which keeps its state, its history and what is bound to it', async () => {
    const job = (name: string, release: number) => [
      counter(name, { release }),
      service('bound', { affinity: { handler: name, key: 'k' } }, { release, methods: 'read: () => ctx.state()' }),
    ];
    await grid.deploy(job('count', 1));
    await grid.feed();
    await grid.counted();
    const refused = failure('DEPLOY_FAILED', /no longer exports handler count[\s\S]*deadheat rename count tally/);
    for (const path of ['job', 'moved'])
      await expect(grid.deploy(job('tally', 2), path)).rejects.toMatchObject(refused);
    await expect(grid.client.rename('count', 'bound')).rejects.toMatchObject(failure('INVALID_ARGUMENT', /taken/));

    await grid.cli('rename', 'count', 'tally');
    await grid.feed();
    await grid.counted();
    await grid.deploy(job('tally', 2));
    for (const name of ['tally', 'bound']) await grid.client.rollback(name);
    await grid.feed();
    await grid.counted();
    expect(await grid.who('bound')).toMatchObject({ release: 1 });
    await expect.poll(() => grid.client.call('bound', 'read')).toBe(3);
  });

  test('is refused also while the version that has it is still starting', async () => {
    const first = grid.deploy(service('old', { total: 1 }, { start: GATED_START }));
    await grid.noted(expect.stringContaining('starting'));
    const second = expect(grid.deploy(single('renamed'))).rejects.toThrow(/no longer exports service old/);
    // By the time that this is through, the second has had its chance to overtake.
    await grid.deploy(single('other'), 'other');
    grid.open('start');
    await Promise.all([first, second]);
  });

  test('is refused until that is undeployed, or kept for the module that it has moved to', async () => {
    await grid.deploy(['stays', 'moves', 'goes'].map((name) => single(name)));
    const moves = await grid.who('moves');
    const rest = grid.module(single('stays', 2));
    await expect(grid.client.deploy(rest, { keep: ['moves'] })).rejects.toThrow(/exports service goes\./);
    await grid.client.undeploy('goes');
    await grid.cli('deploy', rest, '--keep', 'moves');
    expect(await grid.who('moves')).toEqual(moves);

    await grid.deploy(single('moves', 2), 'other');
    await grid.deploy(single('stays', 3));
    expect([await grid.who('moves'), await grid.who('stays')]).toMatchObject([{ release: 2 }, { release: 3 }]);
  });
});

describe.runIf(hasServer('postgres'))('with a sink', grid.options, () => {
  const saved = () => sql(database, 'select release, n from saved order by n, release');
  const dropTable = () => sql(database, 'drop table if exists saved');

  test('a renamed one keeps its positions, and a new one under the old name has its own', async () => {
    await dropTable();
    const rows = () => expect.poll(async () => (await saved()).map(({ release, n }) => `${n} by ${release}`));
    await grid.deploy(saver('save'));
    await grid.feed();
    await rows().toEqual(['0 by 1']);
    await grid.client.rename('save', 'store');
    await grid.deploy([saver('store', { release: 2 }), saver('save', { release: 3 })]);
    await rows().toEqual(['0 by 1', '0 by 3']);
    // New workers have nothing but the stored positions to go by.
    await grid.client.pause({ all: true });
    await grid.feed();
    await grid.client.resume({ all: true });
    await rows().toEqual(['0 by 1', '0 by 3', '1 by 2', '1 by 3']);
  });

  test('hot redeploys under load fail no call, and each record is handled once, by releases in their order', async () => {
    await dropTable();
    const job = (release: number) => [
      counter('count', { release }),
      saver('save', { release }),
      service('slow', { total: 2 }, { release, methods: `release: () => sleep(20, ${release})` }),
    ];
    await grid.deploy(job(1));
    const clients = [grid.client, await grid.connectViaGateway()];
    let loading = true;
    const repeat = async (step: () => Promise<unknown>) => {
      const results = [];
      while (loading) results.push(await step());
      return results;
    };
    const load = Promise.all([
      repeat(() => grid.feed().then(() => grid.who('slow'))),
      ...clients.map((client) => repeat(() => client.call('slow', 'release'))),
    ]);
    const upgrading = async () => {
      for (const release of [2, 3]) {
        await grid.deploy(job(release));
        expect(await grid.who('slow')).toMatchObject({ release });
        await expect.poll(async () => (await saved()).at(-1)).toMatchObject({ release });
      }
    };
    const [[fed]] = await Promise.all([load, upgrading().finally(() => (loading = false))]);

    await expect.poll(async () => (await saved()).map(({ n }) => n)).toEqual(upTo(fed.length));
    for (const releases of [await grid.counted(), (await saved()).map(({ release }) => release)]) {
      expect(releases).toEqual(releases.toSorted());
      expect(releases.at(-1)).toBeGreaterThan(releases[0]);
    }
  });
});
