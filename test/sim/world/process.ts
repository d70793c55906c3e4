import { Lifetime } from '../../../packages/protocol/lifetime.js';
import type { Cancel, World } from '../../../packages/protocol/ports.js';
import type { Simulation } from './simulation.js';

/** One life of a process. A crash runs none of its code: it just never hears of anything again. */
export class Process implements World {
  readonly life = new Lifetime();
  skewMs = 0;
  /** It runs, but no message reaches or leaves it. */
  cutOff = false;
  private backlog: (() => void)[] | undefined;
  private computedMs = 0;

  constructor(
    private readonly sim: Simulation,
    readonly name: string,
  ) {}

  now(): number {
    return this.sim.trueTime + this.skewMs;
  }

  elapsed(): number {
    this.computedMs += this.sim.faults.computeMs;
    return this.sim.now + this.computedMs;
  }

  after(delayMs: number, run: () => void): Cancel {
    let wanted = true;
    const cancel = this.sim.scheduler.after(delayMs, () => this.run(() => wanted && run()));
    return () => {
      wanted = false;
      cancel();
    };
  }

  random(): number {
    return this.sim.random.next();
  }

  randomId(): string {
    return this.sim.random.id();
  }

  /** Now, or when it thaws, or never. */
  run(action: () => void): void {
    if (this.life.ended) return;
    if (this.backlog) this.backlog.push(action);
    else action();
  }

  crash(): void {
    this.sim.trace?.(`${this.name} crashes`);
    this.life.end();
  }

  freeze(): void {
    this.sim.trace?.(`${this.name} freezes`);
    this.backlog ??= [];
  }

  thaw(): void {
    if (!this.backlog) return;
    this.sim.trace?.(`${this.name} thaws`);
    for (const action of this.backlog) this.after(0, action);
    this.backlog = undefined;
  }
}
