import { describe, expect, test } from 'vitest';
import { JOB } from '../../packages/cli/demo/job.js';
import { type Stored, verify } from '../../packages/cli/demo/verify.js';
import { runCli } from '../support/cluster.js';
import { sql } from '../support/servers.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';
import { upTo } from './callers.js';

// With no flags, it is run from the installed package, in install.test.ts.
test.runIf(hasServer('postgres') && hasServer('etcd'))(
  'the demo passes across three stores and PostgreSQL',
  async () => {
    const [right, state, database] = await Promise.all((['postgres', 'etcd', 'postgres'] as const).map(freshStoreUrl));
    const flags = ['--store', `right=${right}`, '--store', `state=${state}`, '--database', `default=${database}`];
    const { code, stdout, stderr } = await runCli(['demo', ...flags]);
    expect(code, stdout + stderr).toBe(0);
    expect(stdout).toContain('inputs on stores default and right, state on state, the counter in PostgreSQL');
    expect(stdout).toMatch(/SIGKILL[\s\S]*SIGSTOP[\s\S]*Steps won: runner-1 \d.*\nLongest gap/);
    const [{ count }] = await sql(database!, JOB.counterQuery);
    expect(stdout).toMatch(new RegExp(`PASS.*counter.*: ${Number(count).toLocaleString('en')} and`));
  },
);

describe("the demo's check", () => {
  // All arrive at one time, so the window after input n holds 0 to n.
  const values = upTo(JOB.threshold + 2);
  const averages = values.map((n) => ({ source: 'left', offset: n, time: 1, count: n + 1, average: n / 2 }));
  const right: Stored = { inputs: { left: values }, acknowledged: values.length, averages, counter: 2 };

  test.each([
    ['passes a right result', {}, [true, true, true]],
    ['catches a lost output', { averages: averages.slice(0, -1), counter: 1 }, [false, true, true]],
    ['catches a repeated output', { averages: averages.with(1, averages[0]!) }, [false, false, true]],
    ['catches a lost input', { acknowledged: values.length + 1 }, [false, true, true]],
    ['catches a wrong average', { averages: averages.with(5, { ...averages[5]!, average: 2 }) }, [true, false, true]],
    ['catches time going back', { averages: averages.with(5, { ...averages[5]!, time: 0 }) }, [true, false, true]],
    ['catches a repeated increment', { counter: 3 }, [true, true, false]],
  ])('%s', (_, change, passed) => expect(verify({ ...right, ...change }).map((check) => check.passed)).toEqual(passed));
});
