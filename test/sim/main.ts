import { Command, InvalidArgumentError, Option } from 'commander';
import { CRAMPED } from './cramped.js';
import { WORKLOAD_NAMES, type WorkloadName } from './run-seed.js';
import { describeFailure, search } from './search.js';

const DEFAULT_SEEDS = 1_000;
const PROGRESS_EVERY_SEEDS = 10_000;

function positive(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 999999999.');
}

const { seed, cramped, workload, ...range } = new Command('npm run sim --')
  .description('Runs the shipped code on a fake clock, network and store, under faults that a seed picks.')
  .option('--seeds <count>', `how many seeds to run (${DEFAULT_SEEDS} unless --seconds is given)`, positive)
  .option('--from <seed>', 'the first seed', positive, 1)
  .option('--seconds <count>', 'stop after this long', positive)
  .option('--jobs <count>', 'threads', positive, 1)
  .option('--seed <seed>', 'replay one seed and print its trace', positive)
  .addOption(new Option('--workload <name>', 'run only this one').choices(WORKLOAD_NAMES))
  .option('--cramped', 'shrink the sizes of caches, pages and tables, so that small runs overflow them')
  .parse()
  .opts<{
    seed?: number;
    seeds?: number;
    from: number;
    seconds?: number;
    jobs: number;
    cramped?: boolean;
    workload?: WorkloadName;
  }>();

const startedAt = performance.now();
let done = 0;
const { passed, failed } = await search({
  seeds: range.seconds ? Infinity : DEFAULT_SEEDS,
  ...(seed ? { from: seed, seeds: 1, traces: true } : range),
  workload,
  patches: cramped ? CRAMPED : [],
  onVerdict({ trace }) {
    if (trace.length > 0) console.log(trace.join('\n'));
    if (++done % PROGRESS_EVERY_SEEDS === 0) console.log(`${done} seeds so far`);
  },
});
const seconds = (performance.now() - startedAt) / 1_000;
console.log(`Seeds passed: ${passed}, in ${seconds.toFixed(1)} s (${Math.round(passed / seconds)} a second).`);
if (failed) {
  console.error(describeFailure(failed, cramped, workload));
  process.exitCode = 1;
}
