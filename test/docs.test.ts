import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { CHART_FILE, drawChart } from '../bench/chart.js';
import { ERROR_CODES } from '../packages/protocol/errors.js';
import { tempFolder } from './support/scratch.js';

const pages = ['README.md', ...readdirSync('docs').map((name) => join('docs', name))];

test('the docs list every error code with its statuses', () => {
  const rows = readFileSync('docs/errors.md', 'utf8').matchAll(/^\| `(\w+)` \| (\d+) \| (\d+) \|/gm);
  const documented = [...rows].map(([, code, grpc, http]) => [code, { grpc: Number(grpc), http: Number(http) }]);
  expect(Object.fromEntries(documented)).toEqual(ERROR_CODES);
});

test('every link between pages leads somewhere', () => {
  const targets = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, path]) => join(dirname(page), path)),
  );
  expect(targets).not.toEqual([]);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});

test('the chart shows the figures of its table', () => {
  expect(readFileSync(CHART_FILE, 'utf8'), 'Run `npx tsx bench/chart.ts`.').toBe(drawChart());
});

const GUIDE = ['jobs', 'time', 'windows', 'state', 'failures', 'testing'];
const run = (program: string, ...args: string[]) => promisify(execFile)(program, args).catch((failed) => failed);

/** A user's project, with the last build installed. */
function newProject() {
  const folder = tempFolder();
  const write = (name: string, text: string) => writeFileSync(join(folder, name), text);
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve('.'), join(folder, 'node_modules/deadheat'));
  for (const name of ['zod', '@types']) symlinkSync(resolve('node_modules', name), join(folder, 'node_modules', name));
  const compilerOptions = { noEmit: true, declaration: false, rootDir: '/' };
  write('package.json', '{ "type": "module" }');
  write(
    'tsconfig.json',
    JSON.stringify({ extends: resolve('tsconfig.json'), compilerOptions, include: ['.', resolve('test/sdk/types')] }),
  );
  return { folder, write };
}

// A block that begins with a file's name can be imported by the others.
test("the guide's code and the typings' tests compile, and the guide's tests pass", async () => {
  const { folder, write } = newProject();
  for (const page of GUIDE) {
    const blocks = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/^```ts\n((?:\/\/ (\S+\.ts)\n)?.*?)^```/gms)];
    expect(blocks, page).not.toEqual([]);
    for (const [index, [, code, name = `${page}-${index + 1}.ts`]] of blocks.entries()) write(name, code!);
  }

  expect(await run('node_modules/.bin/tsc', '--project', folder)).toEqual({ stdout: '', stderr: '' });
  const { stdout } = await run(
    process.execPath,
    '--import',
    'tsx',
    '--test-reporter',
    'tap',
    join(folder, 'job.test.ts'),
  );
  expect(stdout).toMatch(/^# pass [1-9]\d*\n# fail 0$/m);
});
