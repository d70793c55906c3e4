import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { consoleLink } from '../packages/runtime/console-pass.js';
import type { StoreKind } from '../packages/store/url.js';
import { launchBrowser } from '../test/console/browser.js';
import { findProgram } from '../test/support/programs.js';
import { report, round } from './figures.js';
import { pidsOf } from './jobs.js';
import { withCluster } from './rig.js';

const SETTLE_MS = 2_500;
/** Two rests of the slowest poll. */
const MEASURE_MS = 18_000;
const MS_PER_TICK = 10;
const PAGES = { closed: undefined, race: '/race', queue: '/queues/inputs', 'closed again': undefined };

const job = (shards: number) => `import { defineHandler, defineQueue } from 'deadheat';
const inputs = defineQueue('inputs', { partitions: ${shards} });
const outputs = defineQueue('outputs');
export const copy = defineHandler({
  name: 'copy', inputs: [inputs], outputs: [outputs], handle: ({ value }, ctx) => ctx.emit(outputs, value),
});`;

/** User and system time, from Linux's /proc. */
function cpuMs(pids: readonly number[]) {
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ').slice(11, 13),
  );
  return MS_PER_TICK * ticks.reduce((sum, count) => sum + Number(count), 0);
}

/** The CPU that all the processes of an idle cluster use while a real browser shows each page. */
export async function consoleCost(store: StoreKind, sizes = [4, 256]) {
  const browser = await launchBrowser((await findProgram('chromium'))!);
  const measure = (shards: number) =>
    withCluster(store, {}, async ({ local, deploy }) => {
      await deploy(job(shards));
      // A young process is still compiling, and collecting the garbage of its start.
      await sleep(2 * MEASURE_MS);
      const pids = pidsOf({ local });
      const figures: Record<string, number> = {};
      for (const [name, place] of Object.entries(PAGES)) {
        const page = await browser.newPage();
        if (place) await page.goto(`${consoleLink(local.url, local.token)}&to=${place}`);
        await sleep(SETTLE_MS);
        const before = cpuMs(pids);
        await sleep(MEASURE_MS);
        figures[name] = round((100 * (cpuMs(pids) - before)) / MEASURE_MS);
        await page.close();
      }
      report(`console, % of a core, ${shards} shards, ${store}`, figures);
    });
  try {
    for (const shards of sizes) await measure(shards);
  } finally {
    await browser.close();
  }
}
