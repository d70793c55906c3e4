import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { type Client, connect } from '../../client/client.js';
import { DeadheatError } from '../../protocol/errors.js';
import { postgresAddress } from '../../store/postgres-address.js';
import type { ClusterWish } from '../local/layout.js';
import { LocalCluster } from '../local/local-cluster.js';
import { wrongUsage } from '../pairs.js';
import { removeJob } from '../remove-job.js';
import { aborted } from '../signals.js';
import { type Average, JOB, placeJob } from './job.js';
import { startPglite } from './pglite.js';
import { type RaceResult, race } from './race.js';
import { Traffic } from './traffic.js';
import { type Check, verify } from './verify.js';

export interface DemoWish extends Pick<ClusterWish, 'port' | 'stores' | 'databases'> {
  readonly keep: boolean;
  readonly live: boolean;
  readonly json: boolean;
}

export async function runDemo(wish: DemoWish, stop: AbortSignal): Promise<void> {
  const say = wish.json ? console.error : console.log;
  const [given, ...others] = wish.databases.default ? [wish.databases.default] : Object.values(wish.databases);
  if (others.length > 0) throw wrongUsage('name the database for the counter "default".');
  const cleanUps: (() => Promise<unknown>)[] = [];
  const folder = async (prefix: string): Promise<string> => {
    const made = await mkdtemp(prefix);
    cleanUps.unshift(() => rm(made, { recursive: true, force: true }));
    return made;
  };
  try {
    const scratch = await folder(join(tmpdir(), 'deadheat-demo-'));
    const pglite = given ? undefined : await startPglite(scratch);
    if (pglite) cleanUps.unshift(pglite.stop);
    const database = given ?? pglite!.url;
    const { left, right, state } = placeJob(wish.stores);
    say(
      `Starting a cluster: inputs on stores ${left} and ${right}, state on ${state}, the counter in ${given ? 'PostgreSQL' : 'PGlite'}.`,
    );
    const cluster = await LocalCluster.open({
      ...wish,
      // Here, other commands find it with no settings.
      data: wish.keep ? await folder('.deadheat-demo-') : scratch,
      runners: 2,
      databases: { ...wish.databases, default: database },
      env: { DEMO_LEFT_STORE: left, DEMO_RIGHT_STORE: right, DEMO_STATE_STORE: state },
    });
    cleanUps.unshift(() => cluster.stop());
    await Promise.all([cluster.start(), pglite?.listening]);
    const client = await connect(cluster);
    cleanUps.unshift(() => client.close());

    await removeJob(client, [JOB.handler, JOB.sink], [...JOB.inputs, JOB.output]);
    await client.deploy(JOB.module);
    say(
      `${cluster.processes.length} processes are up. Two runners race to commit each step of examples/window-average.ts.`,
    );
    say(
      `Console: ${cluster.consoleLink}&to=/race${wish.live ? '' : '\nWith --live, the race goes on after the check.'}\n`,
    );
    const counterBefore = await readCounter(database);
    const result = await race(cluster, client, say, stop);
    const checks = verify({
      ...(await readQueues(client)),
      acknowledged: result.acknowledged,
      counter: (await readCounter(database)) - counterBefore,
    });
    console.log(wish.json ? JSON.stringify({ ...result, checks }) : summary(result, checks));
    if (wish.keep) {
      say(
        `\nThe cluster is ready at ${cluster.url} until Ctrl-C. Try \`deadheat status\` in this folder. The token is in ${cluster.tokenFile}.`,
      );
      const traffic = wish.live ? new Traffic(client) : undefined;
      await aborted(stop);
      await traffic?.stop();
    }
    if (!checks.every(({ passed }) => passed))
      throw new DeadheatError('DEMO_FAILED', 'The stored result is wrong. Please report this.');
  } catch (error) {
    throw stop.aborted && !(error instanceof DeadheatError)
      ? new DeadheatError('CANCELLED', 'The demo was stopped.')
      : error;
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

/** A default store that was given may still hold the last run's job. */
async function readQueues(client: Client): Promise<{ inputs: Record<string, number[]>; averages: Average[] }> {
  const valuesOf = async <T>(queue: string): Promise<T[]> => {
    const values: T[] = [];
    for await (const { value } of client.consume<T>(queue)) values.push(value);
    return values;
  };
  const inputs = await Promise.all(JOB.inputs.map(async (queue) => [queue, await valuesOf<number>(queue)]));
  return { inputs: Object.fromEntries(inputs), averages: await valuesOf<Average>(JOB.output) };
}

async function readCounter(url: string): Promise<number> {
  const database = new pg.Client(postgresAddress(url));
  await database.connect();
  const { rows } = await database.query(JOB.counterQuery).finally(() => database.end());
  return Number(rows[0].count);
}

function summary({ stepsWon, longestGapMs: { calm, kill, freeze } }: RaceResult, checks: readonly Check[]): string {
  const wins = Object.entries(stepsWon)
    .sort()
    .map(([node, won]) => `${node} ${won.toLocaleString('en')}`);
  return [
    `\nSteps won: ${wins.join(', ')}`,
    `Longest gap in the output: ${kill} ms after the kill, ${freeze} ms during the freeze, ${calm} ms with no fault\n`,
    ...checks.map(({ passed, says }) => `${passed ? 'PASS' : 'FAIL'}  ${says}`),
  ].join('\n');
}
