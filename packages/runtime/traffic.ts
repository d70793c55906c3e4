import type { DeadheatError } from '../protocol/errors.js';
import { Lifetime } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';
import type { Cancel } from '../protocol/ports.js';
import type { Allowance } from './allowance.js';
import { capacity, overloaded } from './capacity.js';

/** A sender counts as stalled until it has sent this much more. */
const PROGRESS_BYTES = 16_384;
/** The most of the room that one request takes, so that a large one on a slow line doesn't shut the others out. */
const REQUEST_SHARE_MAX = 0.6;
/** Longer than a service goes on trying for a caller that has left. */
const ABANDONED_MS = 15_000;

/** What a protocol can do to one call. */
export interface Line {
  pause(): void;
  resume(): void;
  /** Answers with the error. Absent for a line that waits as long as it takes. */
  refuse?(error: DeadheatError): void;
  /** Drops whatever is unsent. */
  hangUp(): void;
}

/** Charges one call's request and answers to the process, and reads the request only when there is room for it. */
export class Traffic {
  /** Present while the request waits for room. */
  private wait: Lifetime | undefined;
  private requestBytes = 0;
  private unreadBytes = 0;
  private bytesSinceProgress = 0;
  private arriving = false;
  private sending: Cancel | undefined;
  private reading: Cancel | undefined;
  private closed = false;

  constructor(
    private readonly line: Line,
    private readonly requests: Allowance,
  ) {}

  get paused(): boolean {
    return this.wait !== undefined;
  }

  /** Gives up what it had, and takes room for a request of this size. */
  expect(size: number): void {
    if (this.closed) return;
    const bytes = Math.min(size, Math.floor(REQUEST_SHARE_MAX * this.requests.max));
    this.dropRequest();
    this.arriving = true;
    if (!this.requests.fits(bytes)) {
      this.line.pause();
      void this.waitForRoom(bytes);
      return;
    }
    this.requests.charge(bytes);
    this.admit(bytes);
  }

  received(bytes: number): void {
    this.bytesSinceProgress += bytes;
    if (this.bytesSinceProgress >= PROGRESS_BYTES && this.sending) this.awaitSender();
  }

  /** `bytesMax` is for a request whose size was not known before. */
  arrived(bytesMax = Infinity): void {
    this.arriving = false;
    this.stopAwaitingSender();
    const spare = Math.max(0, this.requestBytes - bytesMax);
    this.requestBytes -= spare;
    this.requests.refund(spare);
  }

  /** The request is no longer in memory, or is charged elsewhere. */
  dropRequest(): void {
    this.arrived(0);
  }

  /** Says how much the caller has yet to take. */
  unread(bytes: number): void {
    const { answers } = capacity;
    const before = this.unreadBytes;
    this.unreadBytes = this.closed ? 0 : bytes;
    this.reading?.();
    this.reading = this.unreadBytes > 0 ? answers.awaitCaller(bytes, this.line.hangUp) : undefined;
    answers.charge(this.unreadBytes);
    answers.refund(before);
  }

  close(): void {
    this.closed = true;
    this.wait?.end();
    this.unread(0);
    // The work goes on without its caller, and callers that give up and call again must not pile it up.
    if (this.arriving) this.dropRequest();
    else if (this.requestBytes > 0) setTimeout(() => this.dropRequest(), ABANDONED_MS).unref();
  }

  private admit(bytes: number): void {
    this.requestBytes = bytes;
    if (this.arriving) this.awaitSender();
  }

  private awaitSender(): void {
    this.stopAwaitingSender();
    this.sending = this.requests.awaitCaller(this.requestBytes, this.line.hangUp);
  }

  private stopAwaitingSender(): void {
    this.sending?.();
    [this.sending, this.bytesSinceProgress] = [undefined, 0];
  }

  private async waitForRoom(bytes: number): Promise<void> {
    const { line, requests } = this;
    const wait = new Lifetime();
    this.wait = wait;
    const timer = line.refuse && setTimeout(() => wait.end(), LIMITS.admissionMs);
    if (line.refuse && requests.waiting >= LIMITS.requestsWaiting) wait.end();
    try {
      await requests.reserve(bytes, wait);
    } catch {
      if (this.closed) return;
      requests.refusals++;
      line.refuse?.(overloaded('requests come faster than it can carry them out'));
      return;
    } finally {
      clearTimeout(timer);
    }
    this.wait = undefined;
    this.admit(bytes);
    if (this.closed) this.dropRequest();
    else line.resume();
  }
}
