import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/client.js';
import type { ReplicaStatus } from '../../client/status.js';
import { DeadheatError } from '../../protocol/errors.js';
import type { LocalCluster } from '../local/local-cluster.js';
import { JOB } from './job.js';
import { Traffic } from './traffic.js';

const WAIT_MS_MAX = 30_000;

export interface RaceResult {
  readonly acknowledged: number;
  /** By runner. */
  readonly stepsWon: Record<string, number>;
  readonly longestGapMs: Record<'calm' | 'kill' | 'freeze', number>;
}

/** Runs traffic through the job while one of its runners is killed and the other frozen. */
export async function race(
  cluster: LocalCluster,
  client: Client,
  say: (line: string) => void,
  signal: AbortSignal,
): Promise<RaceResult> {
  const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal });
  const replicas = async (): Promise<readonly ReplicaStatus[]> =>
    (await client.status()).deployments.find(({ name }) => name === JOB.handler)!.shards[0]!.replicas;
  const until = async (what: string, done: () => Promise<boolean>): Promise<void> => {
    for (const deadline = Date.now() + WAIT_MS_MAX; !(await done()); await pause(200)) {
      if (Date.now() > deadline) throw new DeadheatError('DEMO_FAILED', `Gave up waiting for ${what}.`);
    }
  };
  const bothRace = (): Promise<void> =>
    until('two runners to race', async () => (await replicas()).filter(({ won, lost }) => won + lost > 0).length === 2);
  const send = (node: string, name: NodeJS.Signals): unknown =>
    process.kill(cluster.processes.find(({ id }) => id === node)!.pid!, name);

  const traffic = new Traffic(client);
  const startedAt = performance.now();
  const note = (text: string): void =>
    say(`${((performance.now() - startedAt) / 1_000).toFixed(1).padStart(5)} s  ${text}`);
  const progress = setInterval(
    () => note(`${String(traffic.acknowledged).padStart(5)} in ${String(traffic.outputs).padStart(5)} out`),
    1_000,
  );
  const gapOver = async (ms: number): Promise<number> => {
    traffic.takeGapMs();
    await pause(ms);
    return Math.round(traffic.takeGapMs() * 10) / 10;
  };
  cluster.notify = note;
  try {
    await bothRace();
    await pause(1_500);
    const calm = await gapOver(1_500);
    const [killed, frozen] = (await replicas()).toSorted((a, b) => b.won - a.won) as [ReplicaStatus, ReplicaStatus];
    note(`Killing ${killed.node} with SIGKILL`);
    send(killed.node, 'SIGKILL');
    const kill = await gapOver(1_500);
    await bothRace();
    await pause(500);
    note(`Freezing ${frozen.node} with SIGSTOP`);
    send(frozen.node, 'SIGSTOP');
    const freeze = await gapOver(1_500);
    note(`Thawing ${frozen.node}`);
    send(frozen.node, 'SIGCONT');
    await pause(1_000);
    await traffic.stop();
    clearInterval(progress);

    const caughtUp = async (name: string): Promise<boolean> =>
      (await client.status()).deployments.find((deployment) => deployment.name === name)!.shards[0]!.lag === 0;
    await until(
      'the handler to finish',
      async () => (await client.describeQueue(JOB.output)).records >= traffic.acknowledged && caughtUp(JOB.handler),
    );
    await until('the sink to finish', () => caughtUp(JOB.sink));
    await bothRace();
    // A runner's count starts again with its process.
    const stepsWon = Object.fromEntries(
      (await replicas()).map(({ node, won }) => [node, won + (node === killed.node ? killed.won : 0)]),
    );
    return { acknowledged: traffic.acknowledged, stepsWon, longestGapMs: { calm, kill, freeze } };
  } finally {
    clearInterval(progress);
    await traffic.stop();
  }
}
