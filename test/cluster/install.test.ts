import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { packageFile } from '../../packages/runtime/package-files.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { run } from '../support/programs.js';
import { sql, tempFolder } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';

const JOB = `import { defineHandler, defineQueue, defineSink, sql } from 'deadheat';

const sales = defineQueue<{ cents: number }>('sales', { partitions: 4 });
const takings = defineQueue<{ cents: number }>('takings');

export const add = defineHandler({
  name: 'add',
  inputs: [sales],
  outputs: [takings],
  state: () => ({ cents: 0 }),
  handle(record, ctx) {
    ctx.state.cents += record.value.cents;
    ctx.emit(takings, ctx.state);
  },
});

export const book = defineSink({
  name: 'book',
  input: takings,
  setup: [sql\`create table if not exists takings (shop text primary key, cents bigint)\`],
  write: ({ key, value }) =>
    sql\`insert into takings values (\${key}, \${value.cents}) on conflict (shop) do update set cents = excluded.cents\`,
});

export const mistaken = () => defineHandler({
  name: 'mistaken',
  inputs: [sales],
  outputs: [takings],
  // @ts-expect-error The types are real: this output takes no string.
  handle: (_, ctx) => ctx.emit(takings, 'text'),
});
`;

/** As it is now, committed or not. */
function copyOfSource() {
  const copy = tempFolder();
  for (const name of readdirSync(packageFile('.')))
    if (!/^(\.|node_modules$|dist$)/.test(name)) cpSync(packageFile(name), join(copy, name), { recursive: true });
  cpSync(packageFile('.gitignore'), join(copy, '.gitignore'));
  return copy;
}

async function gitUrl() {
  const cwd = copyOfSource();
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'Copy']]) await run('git', args, { cwd });
  return `git+${pathToFileURL(cwd)}`;
}

// npm builds and packs what it has cloned, so this covers a tarball too.
describe('installed in an empty folder from a git URL', () => {
  const cwd = tempFolder();
  let cluster: TestCluster | undefined;
  beforeAll(async () => {
    writeFileSync(join(cwd, 'package.json'), '{}');
    await run('npm', ['install', '--prefer-offline', '--no-audit', await gitUrl()], { cwd });
    writeFileSync(join(cwd, 'job.ts'), JOB);
  }, 300_000);
  afterAll(() => cluster?.stop());

  test('the demo passes', async () => {
    const { stdout } = await run('npx', ['--no', 'deadheat', 'demo'], { cwd });
    expect(stdout.match(/^PASS/gm)).toHaveLength(3);
  });

  test('the console is built in', () => {
    const files = readdirSync(join(cwd, 'node_modules/deadheat/dist/console'));
    expect(files).toEqual(expect.arrayContaining(['index.html', 'main.js', 'style.css', 'licences.txt']));
  });

  test('a job type-checks', async () => {
    const args = ['--strict', '--noEmit', '--module', 'nodenext', 'job.ts'];
    const { stdout } = await run(packageFile('node_modules/.bin/tsc'), args, { cwd }).catch((failure) => failure);
    expect(stdout).toBe('');
  });

  test.runIf(hasServer('postgres'))('a job deploys and runs', async () => {
    const database = await freshStoreUrl('postgres');
    cluster = await startCluster({ databases: { default: database } });
    await run('npx', ['--no', 'deadheat', 'deploy', 'job.ts'], { cwd, env: { ...process.env, ...cluster.env } });
    await cluster.cli(['produce', 'sales', '--key', 'shop'], '{"shop":"a","cents":5}\n{"shop":"a","cents":7}\n');
    await expect.poll(() => sql(database, 'select * from takings')).toEqual([{ shop: 'a', cents: '12' }]);
  });
});
