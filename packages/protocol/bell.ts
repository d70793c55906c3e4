import type { Lifetime } from './lifetime.js';
import type { Cancel, World } from './ports.js';

/** Wakes all who wait for something to change. They check for themselves what did. */
export class Bell {
  private readonly listeners = new Set<() => void>();

  get awaited(): boolean {
    return this.listeners.size > 0;
  }

  ring = (): void => {
    if (this.awaited) for (const listener of [...this.listeners]) listener();
  };

  /** For every ring until it is cancelled. */
  listen(listener: () => void): Cancel {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** Resolves on the next ring, at the end of the lifetime, or after the timeout. */
  wait(lifetime: Lifetime, timeout?: { world: World; afterMs: number }): Promise<void> {
    if (lifetime.ended) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.listeners.delete(wake);
        stopListening();
        cancelTimer?.();
        resolve();
      };
      const stopListening = lifetime.onEnd(wake);
      const cancelTimer = timeout?.world.after(timeout.afterMs, wake);
      this.listeners.add(wake);
    });
  }
}
