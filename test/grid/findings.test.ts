import { expect, test } from 'vitest';
import { findingsOf } from '../../packages/grid/recovery/findings.js';

test.each([true, false])('only a handler in event time is told that resent records are late (exact: %s)', (exact) => {
  const misfit = { kind: 'lost', exact, resumeAt: { offset: 2 }, end: 2 };
  const inputs = [{ queue: 'readings', partition: 0, cursor: { offset: 5 }, misfit }];
  const diagnosis = { shard: 0, inputs, outputs: [], halted: [], step: { generation: 1 } };
  const report = (eventTime) => findingsOf({ kind: 'handler', generation: 1, eventTime }, diagnosis)[0].message;
  expect(report(true)).toContain('late queue');
  expect(report(undefined)).not.toContain('late queue');
});
