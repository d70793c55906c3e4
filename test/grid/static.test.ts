import { describe, expect, test } from 'vitest';
import { launch } from '../cluster/command.js';
import { runCli } from '../support/cluster.js';
import { tempFolder } from '../support/scratch.js';
import { failure, Grid } from './grid.js';
import { service } from './modules.js';

const grid = new Grid();

const moduleWith = (release: number) => grid.module(service('single', { total: 1 }, { release }));

async function runningRelease() {
  // Any read of the catalog tells this client of what another process has just deployed.
  await grid.client.listQueues();
  return (await grid.who('single')).release;
}

describe('a module that is named at the start', grid.options, () => {
  test('of serve is deployed once in each version, so an old runner that restarts undoes nothing', async () => {
    const restartWith = async (release: number) => {
      await grid.runners.fail('b1', 'leave');
      await grid.runners.start('b1', moduleWith(release));
      return runningRelease();
    };
    expect([await restartWith(1), await restartWith(2), await restartWith(1)]).toEqual([1, 2, 2]);
    await grid.client.undeploy('single', { purge: true });
    await expect(restartWith(2)).rejects.toMatchObject(failure('DEPLOYMENT_NOT_FOUND'));
  });

  test('of a local cluster is deployed when it has changed, unless that version was rolled back', async () => {
    const startWith = async (release: number) => {
      await grid.cluster.local.deploy(moduleWith(release));
      return runningRelease();
    };
    expect(await startWith(1)).toBe(1);
    await grid.deploy(service('single', { total: 1 }, { release: 2 }));
    await grid.client.rollback('single');
    expect([await startWith(2), await startWith(3), await startWith(2)]).toEqual([1, 3, 2]);
  });

  test('of up is callable once that is ready, and does not undo a later deployment at the next start', async () => {
    const cwd = tempFolder();
    const up = async () => {
      const command = launch(['up', '--port', '0', '--runners', '1', moduleWith(1)], { cwd });
      await command.says(/^ready$/m);
      return command;
    };
    const who = async () => JSON.parse((await runCli(['call', 'single', 'who'], { cwd })).stdout);
    const first = await up();
    expect(await who()).toMatchObject({ release: 1 });
    await runCli(['deploy', moduleWith(2)], { cwd });
    await first.stop();
    await up();
    expect(await who()).toMatchObject({ release: 2 });
  });
});
