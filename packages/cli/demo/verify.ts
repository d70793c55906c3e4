import { plural } from '../../protocol/text.js';
import { type Average, JOB } from './job.js';

export interface Check {
  readonly passed: boolean;
  readonly says: string;
}

export interface Stored {
  /** By queue, in the order of their offsets. */
  readonly inputs: Readonly<Record<string, readonly number[]>>;
  readonly acknowledged: number;
  readonly averages: readonly Average[];
  readonly counter: number;
}

/** Works the job out again on one machine, in the order and with the times that were committed. */
export function verify({ inputs, acknowledged, averages, counter }: Stored): Check[] {
  const window: { time: number; value: number }[] = [];
  let [wrong, crowded] = [0, 0];
  for (const { source, offset, time, count, average } of averages) {
    const backwards = time < (window.at(-1)?.time ?? 0);
    window.push({ time, value: inputs[source]?.[offset] ?? Number.NaN });
    while (window[0]!.time <= time - JOB.windowMs) window.shift();
    const expected = window.reduce((sum, { value }) => sum + value, 0) / window.length;
    if (backwards || count !== window.length || average !== expected) wrong++;
    if (window.length > JOB.threshold) crowded++;
  }
  const stored = Object.values(inputs).flat().length;
  const usedOnce = Object.entries(inputs).every(([queue, values]) => {
    const used = averages.filter(({ source }) => source === queue);
    return used.length === values.length && used.every(({ offset }, index) => offset === index);
  });
  return [
    {
      passed: usedOnce && stored === acknowledged && averages.length === stored && stored > 0,
      says: `every input was used once, in order: ${plural(acknowledged, 'input')}, ${plural(averages.length, 'output')}`,
    },
    { passed: wrong === 0, says: `every average is right for the committed order and times: ${wrong} wrong` },
    {
      passed: counter === crowded,
      says: `the SQL counter equals the windows of over ${JOB.threshold} numbers: ${counter.toLocaleString('en')} and ${crowded.toLocaleString('en')}`,
    },
  ];
}
