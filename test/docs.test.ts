import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ERROR_CODES } from '../packages/protocol/errors.js';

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
