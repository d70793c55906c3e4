import type { Cluster } from '../../../packages/client/cluster.js';
import { DeadheatError, type ErrorCode } from '../../../packages/protocol/errors.js';
import type { Policy } from '../../../packages/protocol/generated/deadheat/v1/log.js';
import { sleep } from '../../../packages/protocol/lifetime.js';
import { REGISTER_POLICY } from '../../../packages/protocol/policy.js';
import type { QueueOptions } from '../../../packages/sdk/queue.js';
import type { Process } from '../world/process.js';
import type { Site } from '../world/site.js';

export interface Running {
  /** Called once the faults have ended. Resolves when all the work is done. */
  finish(): Promise<void>;
  /** The last look, after every late message has arrived. */
  verify?(): Promise<void> | void;
}

/** Sets itself up before the faults begin. */
export type Workload = (site: Site) => Promise<Running>;

/** Gives undefined for a failure that an outage explains, or that has one of these codes. Any other ends the run. */
export function tolerating<T>(call: Promise<T>, ...codes: ErrorCode[]): Promise<T | undefined> {
  return call.catch((error) => {
    if (error instanceof DeadheatError && (error.retryable || codes.includes(error.code))) return undefined;
    throw error;
  });
}

/** A program that takes turns, spread over the storm. A turn that crashes or gives false is taken again. */
export function actor(
  site: Site,
  name: string,
  turns: number,
  boot: (cluster: Cluster, process: Process) => (turn: number) => Promise<unknown>,
): () => Promise<void> {
  const { sim } = site;
  let turn = 0;
  site.spawn(name, async (cluster, process) => {
    const take = boot(cluster, process);
    while (turn < turns) {
      // Turns fall on a common beat, so that those of different actors collide.
      const beatMs = sim.stormMs / turns;
      await sleep(process, sim.stormy && sim.random.chance(0.8) ? beatMs - (sim.now % beatMs) : 1);
      if ((await take(turn)) !== false) turn++;
      else await sleep(process, 50);
    }
  });
  return () => sim.until(`${name} has taken its turns`, () => turn === turns);
}

export async function all(waits: readonly (() => Promise<void>)[]): Promise<void> {
  for (const wait of waits) await wait();
}

export function pickPlacement({ sim, backends }: Site, partitions: number): QueueOptions {
  const names = backends.filter(({ kind }) => kind === 'queue').map(({ name }) => name);
  return { partitions, backend: Array.from({ length: partitions }, () => sim.random.pick(names)) };
}

/** Segments and lifetimes so small that a short run cleans many times. */
export function pickCleaning({ sim: { random, stormMs } }: Site): QueueOptions {
  const aWhile = () => Math.ceil(random.span(1, stormMs / 2));
  const segments = { segmentRecords: random.int(1, 5), segmentAge: random.chance(0.3) ? aWhile() : undefined };
  const compaction = { tombstoneRetention: random.pick([0, aWhile()]), minDirtyRatio: random.pick([0, 0.1, 0.5]) };
  const retention = random.pick([{ retention: aWhile() }, { retentionBytes: random.int(50, 600) }]);
  return random.pick<QueueOptions>([
    { ...segments, ...retention },
    { ...segments, ...compaction, cleanup: 'compact' },
    { ...segments, ...compaction, cleanup: 'compact', minCompactionLag: random.pick([0, aWhile()]) },
    { ...segments, ...compaction, ...retention, cleanup: ['compact', 'delete'] },
  ]);
}

export function pickRegisterPolicy({ sim: { random } }: Site, compactedShare: number): Policy {
  if (!random.chance(compactedShare)) return REGISTER_POLICY;
  return { ...REGISTER_POLICY, segmentRecords: random.int(1, 5), tombstoneRetentionMs: random.pick([0, 100]) };
}
