import type { Lifetime } from './lifetime.js';
import type { World } from './ports.js';

/** Wakes all who wait for something to change. They check for themselves what did. */
export class Bell {
  private waiters = new Set<() => void>();

  get awaited(): boolean {
    return this.waiters.size > 0;
  }

  ring = (): void => {
    if (!this.awaited) return;
    const waiters = this.waiters;
    this.waiters = new Set();
    for (const wake of waiters) wake();
  };

  /** Resolves on the next ring, at the end of the lifetime, or after the timeout. */
  wait(lifetime: Lifetime, timeout?: { world: World; afterMs: number }): Promise<void> {
    if (lifetime.ended) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.waiters.delete(wake);
        stopListening();
        cancelTimer?.();
        resolve();
      };
      const stopListening = lifetime.onEnd(wake);
      const cancelTimer = timeout?.world.after(timeout.afterMs, wake);
      this.waiters.add(wake);
    });
  }
}
