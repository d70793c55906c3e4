import { setImmediate } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { runSeed, type WorkloadName } from './run-seed.js';

/** One thread's share of a search: the seeds `from`, `from + stride` and so on, below `to`. */
export interface Job {
  readonly from: number;
  readonly to: number;
  readonly stride: number;
  readonly traces: boolean;
  readonly workload?: WorkloadName;
}

export interface Verdict {
  readonly seed: number;
  readonly failure?: string;
  readonly trace: readonly string[];
}

const { from, to, stride, traces, workload } = workerData as Job;
let unhandled: unknown;
process.on('unhandledRejection', (error) => {
  unhandled ??= error;
});
for (let seed = from; seed < to; seed += stride) {
  const trace: string[] = [];
  const thrown = await runSeed(seed, traces ? (line) => trace.push(line) : undefined, workload).catch((error) => error);
  // Node reports a rejection that nobody handled only between turns of its event loop.
  await setImmediate();
  const error = thrown ?? unhandled;
  unhandled = undefined;
  const failure = error?.name === 'Violation' ? error.message : error && (error.stack ?? String(error));
  parentPort!.postMessage({ seed, failure, trace } satisfies Verdict);
}
