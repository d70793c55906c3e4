import { type Lifetime, sleep } from './lifetime.js';
import type { World } from './ports.js';

/** Cuts long computation into slices, and lets I/O have the event loop between them. */
export class Pace {
  private sliceEndsAt: number;

  constructor(
    private readonly world: World,
    private readonly sliceMs: number,
    private readonly lifetime?: Lifetime,
    /** How long to pause after a slice. With 0, only pending I/O gets a turn. */
    private readonly restMs: () => number = () => 0,
  ) {
    this.sliceEndsAt = world.elapsed() + sliceMs;
  }

  get spent(): boolean {
    return this.world.elapsed() >= this.sliceEndsAt;
  }

  async breathe(): Promise<void> {
    this.lifetime?.throwIfEnded();
    if (!this.spent) return;
    await sleep(this.world, this.restMs());
    this.sliceEndsAt = this.world.elapsed() + this.sliceMs;
  }
}
