import { fileURLToPath } from 'node:url';
import type { Client } from '../../../packages/client/public.js';
import { sql } from '../../support/servers.js';
import type { Sent } from '../checkers/ledger.js';
import { checkPipeline, type Rolled } from '../checkers/pipeline.js';
import type { Keyed } from '../checkers/sequences.js';
import { eventually } from '../patience.js';
import { produceWithKeys, produceWithoutKeys } from './producers.js';
import type { Workload } from './workload.js';

/** The job in job.ts, with its producers, a live consumer and a following table. */
export async function pipelineWorkload(direct: Client, viaGateway: Client, database: string): Promise<Workload> {
  await direct.deploy(fileURLToPath(new URL('../job.ts', import.meta.url)));
  const sent: Sent[] = [];
  const producer = (name: string, client: Client, everyMs: number) => ({
    name,
    client,
    everyMs,
    queue: 'events',
    ledger: sent,
  });

  // The gateway has no twin, so this table often falls behind the tombstones.
  const following = await viaGateway.table<string>('latest', { follow: true });
  const rolledLive: Keyed<Rolled>[] = [];
  const liveFailures: string[] = [];
  (async () => {
    for await (const { key, value } of direct.consume<Rolled>('rolled', { follow: true }))
      rolledLive.push({ key: key!, value });
  })().catch((error) => liveFailures.push(`The live consumer failed: ${error}`));

  const rowsOf = async (table: string) =>
    (await sql(database, `select key, json from ${table} order by serial`)).map(({ key, json }) => ({
      key,
      value: JSON.parse(json),
    }));
  const countOf = async (table: string) => Number((await sql(database, `select count(*) from ${table}`))[0].count);
  const sumsOf = async (handler: string) =>
    new Map((await direct.states<{ sum: number }>(handler)).map(({ key, state }) => [key!, state.sum]));

  return {
    run: (stop) =>
      Promise.all([
        produceWithKeys(producer('keyed', direct, 200), 10, stop),
        produceWithKeys(producer('keyed-via-gateway', viaGateway, 200), 10, stop),
        produceWithoutKeys(producer('unkeyed', direct, 60), stop),
        produceWithoutKeys(producer('unkeyed-via-gateway', viaGateway, 120), stop),
      ]),

    async isDrained(api) {
      const { records } = await api.describe('events');
      const counts = [await countOf('folded_rows'), await countOf('latest_rows'), rolledLive.length];
      return counts.every((count) => count >= records);
    },

    async judge(api) {
      await eventually('the following table', () => following.caughtUp());
      const events = await api.readAll<string>('events');
      const violations = checkPipeline({
        sent,
        events,
        rolled: await api.readAll('rolled'),
        rolledLive,
        foldedRows: await rowsOf('folded_rows'),
        latestRows: await rowsOf('latest_rows'),
        states: { roll: await sumsOf('roll'), fold: await sumsOf('fold') },
        tables: { 'the following table': [...following], 'a new table': [...(await direct.table<string>('latest'))] },
      });
      const answered = (answer: string) => sent.filter((record) => record.answer === answer).length;
      const facts = [
        `${events.length} records stored of ${sent.length} sent (${answered('unknown')} in doubt, ${answered('refused')} refused), traced through 2 handlers and 2 sinks`,
        `${following.size} keys in the following table`,
      ];
      for (const queue of ['folded', 'latest']) {
        const removed = (await api.describe(queue)).partitions.map(({ end, records }) => end - records);
        facts.push(`records cleaned from the partitions of ${queue}: ${removed.join(', ')}`);
        if (removed.includes(0)) violations.push(`The cleaner removed nothing from a partition of ${queue}.`);
      }
      return { facts, violations: [...violations, ...liveFailures] };
    },
  };
}
