import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { connect } from 'deadheat';
import type { StoreKind } from '../packages/store/url.js';
import { CLI } from '../test/support/cluster.js';
import { tempFolder } from '../test/support/scratch.js';
import { percentile, report } from './figures.js';
import { JOB, withStore } from './rig.js';
import { followOutput, inputRecord, now } from './workload.js';

const STARTS = 3;
const TOKEN = 'for-the-benchmark';

/** From typing `deadheat up job.ts` on an empty store until a consumer has the first output. */
export async function start(store: StoreKind) {
  const tookMs: number[] = [];
  while (tookMs.length < STARTS) tookMs.push(await withStore(store, false, ({ storeUrl }) => startOnce(storeUrl)));
  report(`from up to the first output, ${store}`, {
    'median ms': percentile(tookMs, 0.5),
    'worst ms': percentile(tookMs, 1),
  });
}

async function startOnce(storeUrl: string) {
  const startedAt = now();
  const up = spawn(process.execPath, [CLI, 'up', '--json', '--port', '0', '--store', `default=${storeUrl}`, JOB], {
    cwd: tempFolder(),
    env: { ...process.env, DEADHEAT_TOKEN: TOKEN },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(up, 'exit');
  try {
    const { value: ready } = await createInterface(up.stdout)[Symbol.asyncIterator]().next();
    const client = await connect({ url: JSON.parse(ready).url, token: TOKEN });
    let outputAt = Number.NaN;
    const output = followOutput(client, (_, at) => {
      outputAt = at;
    });
    await client.append('inputs', inputRecord(0, startedAt));
    await output.finish(1);
    await client.close();
    return outputAt - startedAt;
  } finally {
    up.kill();
    await exited;
  }
}
