import type { LogReply, LogRequest } from './generated/deadheat/v1/log.js';

export type Cancel = () => void;

/** Time and chance. The log, client, engine and grid get them only from here, so that one seed can replay a run. */
export interface World {
  /** Epoch milliseconds, from a clock that may be wrong or jump. */
  now(): number;
  /** Fractional milliseconds since some fixed moment. It never goes back. */
  elapsed(): number;
  /** With 0, runs as soon as pending I/O has had its turn. */
  after(delayMs: number, run: () => void): Cancel;
  /** In [0, 1). */
  random(): number;
  /** Unguessable, and made of `A-Za-z0-9_-`. */
  randomId(): string;
}

/** Carries requests to the replicas of the queue-service and state-service. */
export interface Transport {
  /** Replies once and never synchronously, with a failure if need be, unless it is cancelled first. */
  send(address: string, request: LogRequest, onReply: (reply: LogReply) => void): Cancel;
}
