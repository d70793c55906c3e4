import type { Cursor, LogRef, LogRequest, Page } from '../protocol/generated/deadheat/v1/log.js';
import type { Lifetime } from '../protocol/lifetime.js';
import type { Argument, Operation, Result } from '../protocol/operations.js';
import type { World } from '../protocol/ports.js';
import { type CallSurroundings, HedgedCall } from './hedged-call.js';
import type { Replicas } from './replicas.js';

/** How long a read waits at the service for a record before it asks again. */
export const FOLLOW_WAIT_MS = 5_000;

export interface ReadOptions {
  waitMs?: number;
  bytesMax?: number;
  omitWriter?: string;
  behindWrites?: boolean;
}

/** Decides when a page may be taken in. It may drop one, and read again. */
export type Pacer = (read: () => Promise<Page>, lifetime: Lifetime) => Promise<Page>;

/** Calls logs wherever they are, retrying and hedging until its lifetime or its patience ends. */
export class Logs {
  constructor(
    private readonly surroundings: CallSurroundings & { pacer?: Pacer },
    readonly lifetime: Lifetime,
    readonly patienceMs: number,
  ) {}

  get world(): World {
    return this.surroundings.world;
  }

  get problems(): string[] {
    return this.surroundings.replicas.problems;
  }

  get counts(): Replicas['counts'] {
    return this.surroundings.replicas.counts;
  }

  /** From now on, for these logs and all that share their connections. */
  paceReads(pacer: Pacer): void {
    this.surroundings.pacer = pacer;
  }

  /** The lifetime must end no later than this one's. */
  within(lifetime: Lifetime, patienceMs: number = this.patienceMs): Logs {
    return new Logs(this.surroundings, lifetime, patienceMs);
  }

  call<Name extends Operation>(
    log: LogRef,
    name: Name,
    argument: Argument<Name>,
    traceparent?: string,
  ): Promise<Result<Name>> {
    const request = { log, op: { $case: name, value: argument }, traceparent } as LogRequest;
    return new Promise((resolve, reject) => {
      const call = new HedgedCall(this.surroundings, this, request, resolve as (result: unknown) => void, reject);
      call.start();
    });
  }

  read(
    log: LogRef,
    cursor: Cursor | undefined,
    { waitMs = 0, bytesMax = 0, omitWriter = '', behindWrites }: ReadOptions = {},
  ): Promise<Page> {
    const { pacer } = this.surroundings;
    const request = { cursor, waitMs, bytesMax, omitWriter, behindWrites };
    return pacer ? pacer(() => this.call(log, 'read', request), this.lifetime) : this.call(log, 'read', request);
  }
}
