import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../protocol/errors.js';
import type { ChangeListener } from './store.js';

const PING_INTERVAL_MS = 5000;
const RETRY_DELAY_MS_MIN = 50;
const RETRY_DELAY_MS_MAX = 1000;

/** One connection's worth of change hints. */
export interface Subscription {
  /** Resolves once every later commit will be heard. */
  start(changed: ChangeListener['changed'], lost: (error: unknown) => void): Promise<void>;
  /** Rejects unless the server still answers: a dead connection is as quiet as an idle store. */
  ping(): Promise<unknown>;
  close(): void;
}

/** Keeps a listener subscribed, through as many connections as it takes. */
export class ChangeFeed {
  private readonly closing = new AbortController();
  /** Attempts since hints last flowed. */
  private failures = 0;

  constructor(
    private readonly subscribe: () => Subscription,
    private readonly onProblem: (message: string) => void,
  ) {}

  async run(listener: ChangeListener): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      const reason = await this.listenUntilLost(listener);
      if (signal.aborted) return;
      if (this.failures === 0) this.onProblem(`Change hints from the store stopped (${reason}). Reconnecting.`);
      const delayMs = Math.min(RETRY_DELAY_MS_MIN * 2 ** this.failures++, RETRY_DELAY_MS_MAX);
      await sleep(delayMs, undefined, { signal }).catch(() => {});
    }
  }

  close(): void {
    this.closing.abort();
  }

  private async listenUntilLost(listener: ChangeListener): Promise<string> {
    const subscription = this.subscribe();
    const ended = new AbortController();
    const lost = (error?: unknown): void => ended.abort(error);
    const end = new Promise((resolve) => ended.signal.addEventListener('abort', resolve));
    this.closing.signal.addEventListener('abort', lost);
    const listen = async (): Promise<never> => {
      await subscription.start((cell, version) => listener.changed(cell, version), lost);
      ended.signal.throwIfAborted();
      this.failures = 0;
      // Also the first time: commits made while it was connecting went unheard.
      listener.resumed();
      for (;;) {
        await sleep(PING_INTERVAL_MS, undefined, { signal: ended.signal });
        await subscription.ping();
      }
    };
    listen().catch(lost);
    await end;
    this.closing.signal.removeEventListener('abort', lost);
    subscription.close();
    return messageOf(ended.signal.reason);
  }
}
