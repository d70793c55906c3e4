import { DeadheatError } from './errors.js';
import type { Cancel, World } from './ports.js';

/** The span in which some work is wanted. An AbortSignal does the same job, at many times the cost for each listener. */
export class Lifetime {
  ended = false;
  private readonly listeners = new Set<() => void>();

  constructor(parent?: Lifetime) {
    if (parent) this.onEnd(parent.onEnd(() => this.end()));
  }

  end(): void {
    this.ended = true;
    const listeners = [...this.listeners];
    this.listeners.clear();
    for (const listener of listeners) listener();
  }

  /** Runs the listener at once if the lifetime is over already. */
  onEnd(listener: () => void): Cancel {
    if (this.ended) listener();
    else this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  throwIfEnded(): void {
    if (this.ended) throw cancelled();
  }
}

export function cancelled(): DeadheatError {
  return new DeadheatError('CANCELLED', 'The call was cancelled.');
}

/** Resolves early if the lifetime ends. */
export function sleep(world: World, delayMs: number, lifetime?: Lifetime): Promise<void> {
  return new Promise((resolve) => {
    const cancelTimer = world.after(delayMs, () => {
      stopListening?.();
      resolve();
    });
    const stopListening = lifetime?.onEnd(() => {
      cancelTimer();
      resolve();
    });
  });
}

/** Doubles with each try, and is spread so that twins drift apart. */
export function backoffMs(world: World, tries: number, firstMs: number, longestMs: number): number {
  return Math.min(longestMs, firstMs * 2 ** (tries - 1)) * (0.75 + world.random() / 4);
}
