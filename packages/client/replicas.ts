import type { LogRef, LogReply } from '../protocol/generated/deadheat/v1/log.js';
import { HedgeDelay } from '../protocol/hedge-delay.js';
import { backoffMs, type Lifetime, sleep } from '../protocol/lifetime.js';
import { rendezvous } from '../protocol/partition.js';
import type { Transport, World } from '../protocol/ports.js';

const BYTES_PER_MS = 20_000;
/** Dialling a dead replica costs CPU just when its twin needs it most. */
const HEDGE_TO_FAILED_MS = 100;
const RANKINGS_MAX = 10_000;

/** The addresses that serve a log's backend. It gives the same array for as long as they stay the same. */
export type Directory = (log: LogRef) => readonly string[];

/** What one process has learnt about the services' replicas: whom to ask first, and how long to wait for them. */
export class Replicas {
  /** Requests that were sent again because a replica was slow, and because one failed. */
  readonly counts = { hedged: 0, retried: 0 };
  /** Each is asked last until it answers a ping. Being wrong about one costs nothing. */
  private readonly suspects = new Set<string>();
  private readonly failures = new Map<string, string>();
  private readonly delays = new Map<string, HedgeDelay>();
  private readonly rankings = new Map<string, { of: readonly string[]; ranked: readonly string[] }>();

  constructor(
    private readonly world: World,
    private readonly transport: Transport,
    private readonly directory: Directory,
    private readonly lifetime: Lifetime,
  ) {}

  get problems(): string[] {
    return [...this.failures.values()];
  }

  /** Every process prefers the same replica for a log, so that its writes share commits and its reads find a cache. */
  ranked(log: LogRef): readonly string[] {
    const addresses = this.directory(log);
    if (addresses.length < 2) return addresses;
    let ranking = this.rankings.get(log.id);
    if (ranking?.of !== addresses) {
      if (this.rankings.size >= RANKINGS_MAX) this.rankings.clear();
      ranking = { of: addresses, ranked: rendezvous(log.id, addresses, (address) => address) };
      this.rankings.set(log.id, ranking);
    }
    if (this.suspects.size === 0) return ranking.ranked;
    return ranking.ranked.toSorted((a, b) => Number(this.suspects.has(a)) - Number(this.suspects.has(b)));
  }

  hedgeAfterMs(address: string, requestBytes: number): number {
    return this.delayOf(address).ms + requestBytes / BYTES_PER_MS;
  }

  /** How much longer to wait before hedging to this one. */
  reluctanceMs(address: string): number {
    return this.failures.has(address) ? HEDGE_TO_FAILED_MS : 0;
  }

  measured(address: string, tookMs: number): void {
    this.delayOf(address).measured(tookMs);
  }

  suspect(address: string, log: LogRef): void {
    if (this.suspects.has(address)) return;
    this.suspects.add(address);
    void this.probe(address, log).then(() => {
      this.suspects.delete(address);
      this.failures.delete(address);
    });
  }

  private delayOf(address: string): HedgeDelay {
    if (!this.delays.has(address)) this.delays.set(address, new HedgeDelay());
    return this.delays.get(address)!;
  }

  private async probe(address: string, log: LogRef): Promise<void> {
    for (let tries = 1; !this.lifetime.ended && this.directory(log).includes(address); tries++) {
      const { result } = await new Promise<LogReply>((resolve) =>
        this.transport.send(address, { log, op: { $case: 'ping', value: {} } }, resolve),
      );
      if (result?.$case !== 'failure') return;
      this.failures.set(address, `backend ${log.backend}: ${result.value.message}`);
      await sleep(this.world, backoffMs(this.world, tries, 100, 500), this.lifetime);
    }
  }
}
