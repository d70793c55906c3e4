import { randomBytes } from 'node:crypto';
import type { World } from '../protocol/ports.js';

const TIMER_MS_MAX = 2 ** 31 - 1;

export const realWorld: World = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  random: () => Math.random(),
  randomId: () => randomBytes(12).toString('base64url'),
  after(delayMs, run) {
    if (delayMs <= 0) {
      const immediate = setImmediate(run);
      return () => clearImmediate(immediate);
    }
    // Node keeps a list for each distinct delay, so whole milliseconds share them.
    const timer = setTimeout(run, Math.min(Math.ceil(delayMs), TIMER_MS_MAX));
    return () => clearTimeout(timer);
  },
};
