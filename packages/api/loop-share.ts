const PORTIONS_A_TURN = 8;

const waiting = new Set<() => void>();
let madeThisTurn = 0;

/**
 * Lets only a few portions be made in each turn of the event loop. A connection carries only so much in a turn, so
 * turns that served a thousand subscribers would starve the producers.
 */
export function shareOfLoop(): Promise<void> | undefined {
  if (madeThisTurn === PORTIONS_A_TURN) return new Promise((resolve) => waiting.add(resolve));
  if (madeThisTurn++ === 0) setImmediate(nextTurn);
  return undefined;
}

function nextTurn(): void {
  madeThisTurn = 0;
  for (const resolve of waiting) {
    if (madeThisTurn === PORTIONS_A_TURN) return;
    waiting.delete(resolve);
    shareOfLoop();
    resolve();
  }
}
