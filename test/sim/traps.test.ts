import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bundleJob, patched, pathOfPatch } from './bundle.js';
import { catchBySimulator } from './catch-mutation.js';
import { MUTATIONS } from './mutations.js';

for (const mutation of MUTATIONS.filter(({ storiesOnly }) => !storiesOnly)) {
  test(`the simulator catches: ${mutation.name}`, async () => {
    const { caught, detail } = await catchBySimulator(mutation);
    expect(caught, detail).toBe(true);
  });
}

test('every mutation still finds the text that it replaces', () => {
  for (const { patches } of MUTATIONS) {
    for (const path of patches.map(pathOfPatch)) patched(path, readFileSync(path, 'utf8'), patches);
  }
});

test('a patch whose text is gone is an error', async () => {
  await expect(bundleJob([['log/push.ts', 'no such text', '']])).rejects.toThrow('has this text 0 times');
});
