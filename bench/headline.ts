import { faultGaps } from './gap.js';
import { latency } from './latency.js';
import { backlogThroughput, HEDGED } from './throughput.js';

/** Few enough to end within five minutes on a slow machine. */
const FAULTS = 5;

/** Gaps need twins, so they are on PostgreSQL. Each is the median of the worst kind of process. */
export async function headline() {
  const gaps = await faultGaps('postgres', FAULTS);
  const worst = (fault: string) =>
    Math.max(...gaps.filter(({ name }) => name.endsWith(fault)).map(({ medianMs }) => medianMs));
  const { 'p50 ms': p50Ms, 'p99 ms': p99Ms } = await latency('embedded');
  return {
    killGapMs: worst('killed'),
    freezeGapMs: worst('frozen'),
    p50Ms,
    p99Ms,
    recordsPerS: await backlogThroughput('embedded', HEDGED),
    racingRecordsPerS: await backlogThroughput('embedded', {}),
  };
}
