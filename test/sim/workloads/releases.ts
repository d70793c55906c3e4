import type { Definition } from '../../../packages/grid/manifest.js';
import { defineHandler } from '../../../packages/sdk/handler.js';
import type { AnyQueue } from '../../../packages/sdk/queue.js';
import type { Placement } from '../../../packages/sdk/service.js';
import { type ProbeOptions, Probes } from '../world/probes.js';
import type { Simulation } from '../world/simulation.js';
import type { Loader } from '../world/worker.js';

const HANDLER = 'reader';
const SERVICES = ['single', 'each', 'capped', 'zoned', 'near'] as const;

interface Release {
  /** Zero leaves the handler out. */
  readonly replicas: number;
  readonly services: readonly ProbeOptions[];
}

/** Versions of one module, which has a handler and a service of each placement. */
export class Releases {
  readonly probes = new Probes();
  /** The numbers of those that have a service that cannot start. */
  readonly broken: number[] = [];
  private readonly releases: Release[] = [];

  constructor(
    private readonly sim: Simulation,
    private readonly input: AnyQueue,
  ) {}

  /** Gives the number of a new one, which has each export with the chance `share`. */
  next(share: number): number {
    const { random, stormy, stormMs } = this.sim;
    const chosen = SERVICES.filter(() => random.chance(share));
    const broken = stormy && random.chance(0.2);
    const services = (chosen.length > 0 ? chosen : [SERVICES[0]]).map((name, index) => ({
      name,
      // An upgrade may change a service's placement.
      placement: this.placementOf(stormy && random.chance(0.3) ? random.pick(SERVICES) : name),
      startMs: stormy && random.chance(0.5) ? random.span(1, stormMs / 2) : 0,
      broken: broken && index === 0,
    }));
    const hasHandler = random.chance(share) || services.some(({ placement }) => placement.affinity);
    if (broken) this.broken.push(this.releases.length);
    return this.releases.push({ replicas: hasHandler ? random.int(1, 3) : 0, services }) - 1;
  }

  readonly load: Loader = (release, process) => {
    const { replicas, services } = this.releases[release]!;
    const definitions: Definition[] = services.map((options) => this.probes.define(options, release, process));
    if (replicas === 0) return definitions;
    return [
      ...definitions,
      defineHandler({ name: HANDLER, inputs: [this.input], replicas, handle() {} }) as Definition,
    ];
  };

  private placementOf(kind: (typeof SERVICES)[number]): Placement {
    const { random } = this.sim;
    if (kind === 'single') return { total: 1 };
    if (kind === 'each') return { perNode: random.pick([1, 1, 1, 2]) };
    if (kind === 'capped') return { total: random.int(2, 6), perNode: random.pick([1, 2, undefined]) };
    if (kind === 'zoned') return { where: { zone: 'a' }, total: random.pick([1, 3, undefined]) };
    return { affinity: { handler: HANDLER, key: random.id() } };
  }
}
