import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { bundleJob, type Patch } from './bundle.js';
import type { Job, Verdict } from './job.js';

/** Code that loops without ever waiting stops the fake clock, so only the real one can catch it. */
const HANG_MS = 120_000;

export interface Search {
  readonly from?: number;
  readonly seeds?: number;
  readonly seconds?: number;
  readonly jobs?: number;
  readonly traces?: boolean;
  /** By default, the seed picks it. */
  readonly workload?: Job['workload'];
  readonly patches?: readonly Patch[];
  onVerdict?(verdict: Verdict): void;
}

export interface Findings {
  passed: number;
  failed?: Verdict;
}

/** Runs seeds until one fails, or they or the seconds run out. */
export async function search(options: Search): Promise<Findings> {
  const { from = 1, seeds = Infinity, seconds, jobs = 1, traces = false, workload, patches, onVerdict } = options;
  const code = await bundleJob(patches);
  const folder = await mkdtemp(join(tmpdir(), 'deadheat-sim-'));
  const file = join(folder, 'job.mjs');
  await writeFile(file, code);

  const findings: Findings = { passed: 0 };
  const workers: Worker[] = [];
  const stop = () => workers.map((worker) => worker.terminate());
  let deadline: NodeJS.Timeout | undefined;
  const record = (verdict: Verdict) => {
    // The seconds count from the first verdict, so a slow machine runs fewer seeds, but never none.
    if (seconds !== undefined) deadline ??= setTimeout(stop, seconds * 1_000);
    onVerdict?.(verdict);
    if (verdict.failure === undefined) return void findings.passed++;
    findings.failed ??= verdict;
    stop();
  };
  const runJob = (job: Job) =>
    new Promise<void>((resolve) => {
      const worker = new Worker(file, {
        workerData: job,
        execArgv: [],
        resourceLimits: { maxYoungGenerationSizeMb: 192 },
      });
      let seed = job.from;
      const fail = (failure: string) => record({ seed, failure, trace: [] });
      const watchdog = setTimeout(() => fail('The run hangs.'), HANG_MS);
      workers.push(worker);
      worker.on('message', (verdict: Verdict) => {
        seed += job.stride;
        watchdog.refresh();
        record(verdict);
      });
      worker.on('error', (error) => fail(String(error.stack)));
      worker.on('exit', () => resolve(clearTimeout(watchdog)));
    });
  await Promise.all(
    Array.from({ length: jobs }, (_, job) =>
      runJob({ from: from + job, to: from + seeds, stride: jobs, traces, workload }),
    ),
  );
  clearTimeout(deadline);
  await rm(folder, { recursive: true });
  return findings;
}

export function describeFailure({ seed, failure }: Verdict, cramped = false, workload?: string): string {
  const options = `${workload ? ` --workload ${workload}` : ''}${cramped ? ' --cramped' : ''}`;
  return `Seed ${seed} failed: ${failure}\nReplay it with: npm run sim -- --seed ${seed}${options}`;
}
