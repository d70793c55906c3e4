import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import type { Mutation } from './mutations.js';
import { search } from './search.js';

const SECONDS_MAX = 60;

export interface Catch {
  readonly caught: boolean;
  readonly detail: string;
}

export async function catchBySimulator({ patches, workload }: Mutation): Promise<Catch> {
  const { passed, failed } = await search({ patches, workload, seconds: SECONDS_MAX });
  if (!failed) return { caught: false, detail: `${passed} seeds passed` };
  const cause = failed.failure!.split('\n')[0]!;
  // A patch that merely breaks the code proves nothing about the checkers.
  return { caught: !/^(Reference|Syntax|Type)Error/.test(cause), detail: `seed ${failed.seed}: ${cause}` };
}

export async function catchByStories({ name, stories }: Mutation): Promise<Catch> {
  const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
  const options = ['--config', pathOf('../traps/mutated.config.ts'), '--reporter=json', '-t', stories.join('|')];
  const report = await new Promise<string>((resolve) =>
    execFile(
      process.execPath,
      [pathOf('../../node_modules/vitest/vitest.mjs'), 'run', ...options],
      { cwd: pathOf('../..'), env: { ...process.env, MUTATION: name } },
      (_failed, stdout) => resolve(stdout),
    ),
  );
  const { numFailedTests: failed, numPassedTests: passed } = JSON.parse(report);
  return { caught: failed >= stories.length && passed === 0, detail: `${failed} of ${failed + passed} stories failed` };
}
