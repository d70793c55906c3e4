import { cancelled, type Lifetime } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';
import type { Cancel } from '../protocol/ports.js';

/** So little never waits. The limits on the number of calls bound what it adds up to. */
export const SMALL_BYTES = 2_048;
/** Stalled callers go before all the room has, so that the others seldom have to wait for it. */
const CROWDED_SHARE = 0.75;
const LOOK_EVERY_MS = 100;

interface Stall {
  readonly bytes: number;
  readonly sinceLook: number;
  hangUp(): void;
}

/** An amount of memory that callers share. They get room in the order in which they asked. */
export class Allowance {
  used = 0;
  /** Callers that were refused room, or hung up on. */
  refusals = 0;
  private readonly waiters = new Set<{ readonly bytes: number; admit(): void }>();
  /** The oldest first. */
  private readonly stalls = new Set<Stall>();
  /** Counting these, and not time, keeps a process that is itself slow from blaming its callers. */
  private looks = 0;
  private nextLook: NodeJS.Timeout | undefined;

  constructor(readonly max: number) {}

  get waiting(): number {
    return this.waiters.size;
  }

  fits(bytes: number): boolean {
    return bytes <= SMALL_BYTES || (this.waiters.size === 0 && this.hasRoomFor(bytes));
  }

  /** For memory that is in use already, whether it fits or not. */
  charge(bytes: number): void {
    this.used += bytes;
  }

  refund(bytes: number): void {
    this.used -= bytes;
    if (this.waiters.size > 0) this.admitWaiters();
  }

  /** Resolves when the bytes fit, having charged them. */
  reserve(bytes: number, lifetime: Lifetime): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        stopListening();
        this.charge(bytes);
        resolve();
      };
      const waiter = { bytes, admit };
      this.waiters.add(waiter);
      const stopListening = lifetime.onEnd(() => {
        this.waiters.delete(waiter);
        reject(cancelled());
        this.admitWaiters();
      });
      this.admitWaiters();
    });
  }

  /** Until it is cancelled, only the caller can free these bytes. If it is slow to while room is short, it is hung up on. */
  awaitCaller(bytes: number, hangUp: () => void): Cancel {
    const stall = { bytes, hangUp, sinceLook: this.looks };
    this.stalls.add(stall);
    this.lookLater();
    return () => void this.stalls.delete(stall);
  }

  private hasRoomFor(bytes: number): boolean {
    return this.used + bytes <= this.max || this.used === 0;
  }

  private admitWaiters(): void {
    for (const waiter of this.waiters) {
      if (!this.hasRoomFor(waiter.bytes)) return;
      this.waiters.delete(waiter);
      waiter.admit();
    }
  }

  private lookLater(): void {
    this.nextLook ??= setTimeout(() => {
      this.nextLook = undefined;
      this.looks++;
      this.hangUpOnStalled();
      if (this.stalls.size > 0) this.lookLater();
    }, LOOK_EVERY_MS).unref();
  }

  private hangUpOnStalled(): void {
    const [next] = this.waiters;
    let excess = this.used + (next?.bytes ?? 0) - CROWDED_SHARE * this.max;
    for (const stall of this.stalls) {
      if (excess <= 0 || (this.looks - stall.sinceLook) * LOOK_EVERY_MS <= LIMITS.stallMs) return;
      this.stalls.delete(stall);
      excess -= stall.bytes;
      this.refusals++;
      stall.hangUp();
    }
  }
}
