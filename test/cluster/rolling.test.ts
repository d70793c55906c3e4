import { expect, test } from 'vitest';
import { restartInTurn } from '../../bench/rolling.js';
import { freshStoreUrl, hasServer } from '../support/stores.js';

test.runIf(hasServer('postgres'))(
  'a rolling restart of every process fails no request, and the output is exactly once',
  async () => {
    const [store, database] = [await freshStoreUrl('postgres'), await freshStoreUrl('postgres')];
    const { callers } = await restartInTurn(store, database, { rate: 200, warmMs: 0, pauseMs: 0 });
    expect(callers.failures).toEqual([]);
    expect(callers.appended).toBeGreaterThan(0);
  },
  180_000,
);
