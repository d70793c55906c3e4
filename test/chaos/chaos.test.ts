import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { hasServer } from '../support/stores.js';

const MAIN = fileURLToPath(new URL('main.ts', import.meta.url));

test.runIf(hasServer('postgres') && hasServer('etcd'))(
  'real processes on real stores lose, repeat and reorder nothing under every kind of fault',
  { timeout: 600_000 },
  async ({ signal }) => {
    const run = spawn(process.execPath, ['--import', 'tsx', MAIN, '--seconds', '40'], { signal });
    let output = '';
    for (const stream of [run.stdout, run.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk;
      });
    }
    const [code] = await once(run, 'close');
    expect(code, output).toBe(0);
    if (output.includes('NO FULL DISK')) console.warn(output);
  },
);
