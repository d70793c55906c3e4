import type { Grid, GridNode } from '../world/grid.js';
import type { Simulation } from '../world/simulation.js';

/** Runners that join, leave, die for good, and are struck alone or in groups. There are never more than `sizeMax`. */
export class Churn {
  /** Those that have not gone for good. The first, which is in zone `a`, never does. */
  readonly runners: GridNode[] = [];
  private born = 0;

  constructor(
    private readonly sim: Simulation,
    private readonly grid: Grid,
    private readonly sizeMax: number,
  ) {}

  join(): void {
    const zone = this.born === 0 ? 'a' : this.sim.random.pick(['a', 'b', 'c']);
    this.runners.push(this.grid.startNode(`runner-${this.born++}`, 'handler-runner', { zone }));
  }

  /** Many fall just after one of the operators' beats, and so in the middle of a deployment. */
  schedule(events: number, beats: number): void {
    const { random, scheduler, stormMs } = this.sim;
    for (let event = 0; event < events; event++) {
      const afterBeatMs = (random.int(1, beats) * stormMs) / beats + random.span(1, 100);
      const atMs = afterBeatMs < stormMs && random.chance(0.6) ? afterBeatMs : random.next() * stormMs;
      scheduler.after(atMs, () => this.disturb());
    }
  }

  private disturb(): void {
    const { sim, runners } = this;
    const { random } = sim;
    const kind = random.pick(['join', 'join', 'leave', 'die', 'crash', 'freeze', 'cut']);
    for (let group = random.chance(0.2) ? random.int(1, runners.length / 4 + 1) : 1; group > 0; group--) {
      if (kind === 'join') {
        if (runners.length < this.sizeMax) this.join();
      } else if (kind === 'leave' || kind === 'die') {
        const [runner] = runners.splice(random.int(1, runners.length - 1), 1);
        if (kind === 'leave') runner?.leave();
        else runner?.retire();
      } else {
        sim.strike(this.pickVictim().process, kind);
      }
    }
  }

  /** In a crowd, few runners have a singleton or a shard. Picking a worker finds them more often. */
  private pickVictim(): GridNode {
    const name = this.sim.random.pick(this.grid.workers)?.process.name;
    return this.runners.find(({ entry }) => entry.id === name) ?? this.sim.random.pick(this.runners);
  }
}
