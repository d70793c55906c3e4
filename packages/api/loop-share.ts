const PORTIONS_A_TURN_MIN = 8;
/** Those who wait are all served within about so many turns. */
const TURNS_A_ROUND = 10;

const waiting = new Set<() => void>();
let left = PORTIONS_A_TURN_MIN;
let turnEnd: NodeJS.Immediate | undefined;

/**
 * Lets only some portions be made in each turn of the event loop. A connection carries only so much in a turn, so
 * turns that served a thousand subscribers would starve the producers.
 */
export function shareOfLoop(): Promise<void> | undefined {
  if (left === 0) return new Promise((resolve) => waiting.add(resolve));
  left--;
  if (!turnEnd) turnEnd = setImmediate(nextTurn);
  return undefined;
}

function nextTurn(): void {
  turnEnd = undefined;
  left = Math.max(PORTIONS_A_TURN_MIN, Math.floor(waiting.size / TURNS_A_ROUND));
  for (const resolve of waiting) {
    if (left === 0) return;
    waiting.delete(resolve);
    shareOfLoop();
    resolve();
  }
}
