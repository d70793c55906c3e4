import { type Faults, NO_FAULTS } from './faults.js';
import { Process } from './process.js';
import { Random } from './random.js';
import { Scheduler } from './scheduler.js';

export const START_OF_TIME = Date.UTC(2030, 0, 1);
const LATENCY_MS = 0.2;
const PROGRESS_MS_MAX = 180_000;

/** A guarantee was broken. */
export class Violation extends Error {
  override readonly name = 'Violation';
}

/** A program that is started again whenever it crashes. */
export interface Role {
  process: Process;
  /** Crashes it for good. */
  retire(): void;
}

/** Time, chance and processes, and the faults that befall them. */
export class Simulation {
  readonly scheduler = new Scheduler();
  readonly random: Random;
  readonly trace: ((line: string) => void) | undefined;
  faults: Faults = NO_FAULTS;
  /** How long the faults last. Outages, delays and workloads are scaled to it. */
  stormMs = 1_000;
  /** No clock has ever been further ahead than this. */
  skewMsMax = 0;
  /** Time that has passed on the calendar, with no timer noticing. */
  skippedMs = 0;
  /** A store has been damaged on purpose, so shards may halt. */
  damaged = false;
  private readonly roles = new Set<Role>();
  private readonly repairs = new Set<() => void>();
  private readonly stragglers = new Set<() => void>();

  constructor(seed: number, onTrace?: (line: string) => void) {
    this.random = new Random(seed);
    this.trace = onTrace && ((line) => onTrace(`${this.now.toFixed(3).padStart(11)} ${line}`));
  }

  get now(): number {
    return this.scheduler.now;
  }

  /** What a clock that is right shows. */
  get trueTime(): number {
    return START_OF_TIME + this.skippedMs + Math.floor(this.now);
  }

  get stormy(): boolean {
    return this.faults !== NO_FAULTS;
  }

  check(holds: unknown, violation: () => string): void {
    if (!holds) this.scheduler.fail(new Violation(violation()));
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.scheduler.after(delayMs, resolve));
  }

  /** Demands progress. */
  async until(what: string | (() => string), done: () => unknown): Promise<void> {
    for (const startedAt = this.now; !done(); await this.sleep(1 + (this.now - startedAt) / 4)) {
      if (this.now - startedAt <= PROGRESS_MS_MAX) continue;
      throw new Violation(`No progress: still waiting until ${typeof what === 'string' ? what : what()}.`);
    }
  }

  spawn(name: string, main: (process: Process) => unknown): Role {
    const start = () => {
      const process = new Process(this, name);
      role.process = process;
      process.life.onEnd(() => this.repairLater(() => this.roles.has(role) && start()));
      (async () => main(process))().catch((error) => this.scheduler.fail(error));
    };
    const role = {
      retire: () => {
        this.roles.delete(role);
        role.process.crash();
      },
    } as Role;
    this.roles.add(role);
    start();
    return role;
  }

  /** Carries something from one machine to another. Its delay is what reorders messages. */
  carry(arrive: () => void): void {
    const { random, faults } = this;
    if (random.chance(faults.delay)) this.holdBack(arrive);
    else this.scheduler.after(LATENCY_MS + faults.jitterMs * random.next(), arrive);
  }

  holdBack(arrive: () => void): void {
    this.postpone(this.stragglers, arrive, this.random.span(2, 4 * this.stormMs));
  }

  /** Called on both sides of every commit. */
  atCommit(process: Process): void {
    if (this.random.chance(this.faults.strikeAtCommit)) this.strike(process, this.random.pick(['crash', 'freeze']));
  }

  startStorm(faults: Faults): void {
    this.faults = faults;
    this.skewMsMax = faults.skewMs;
    for (const { process } of this.roles) this.strike(process, 'skew');
    for (let strike = 0; strike < faults.strikes; strike++) {
      this.scheduler.after(this.random.next() * this.stormMs, () => {
        const { process } = this.random.pick([...this.roles]);
        this.strike(process, this.random.pick(['crash', 'freeze', 'cut', 'skew']));
      });
    }
  }

  /** Clocks stay wrong, and what was held back is still on its way. */
  heal(): void {
    this.trace?.('the faults end');
    this.faults = NO_FAULTS;
    for (const repair of this.repairs) repair();
  }

  deliverStragglers(): void {
    for (const arrive of this.stragglers) this.scheduler.after(this.random.next(), arrive);
  }

  strike(process: Process, kind: 'crash' | 'freeze' | 'cut' | 'skew'): void {
    if (kind === 'crash') {
      process.crash();
    } else if (kind === 'freeze') {
      process.freeze();
      this.repairLater(() => process.thaw());
    } else if (kind === 'cut') {
      this.trace?.(`${process.name} is cut off`);
      process.cutOff = true;
      this.repairLater(() => Object.assign(process, { cutOff: false }));
    } else {
      process.skewMs = this.random.int(-this.faults.skewMs, this.faults.skewMs);
    }
  }

  private repairLater(repair: () => void): void {
    this.postpone(this.repairs, repair, this.random.span(this.stormMs / 200, this.stormMs));
  }

  private postpone(waiting: Set<() => void>, action: () => void, delayMs: number): void {
    const once = () => waiting.delete(once) && action();
    waiting.add(once);
    this.scheduler.after(delayMs, once);
  }
}
