import { sleep } from '../../../packages/protocol/lifetime.js';
import { defineService, type Placement, type Service } from '../../../packages/sdk/service.js';
import type { Process } from './process.js';

/** One instance, as the service's own code sees it. */
export interface Probe {
  readonly release: number;
  readonly node: string;
  readonly epoch: number;
  /** Whether its `run` has begun, and has not been told to end. */
  running: boolean;
}

export interface ProbeOptions {
  readonly name: string;
  readonly placement?: Placement;
  readonly startMs?: number;
  /** Its `start` throws. */
  readonly broken?: boolean;
}

/** Makes services that tell where they really run, whatever the catalog says. */
export class Probes {
  onRun: ((probe: Probe) => void) | undefined;
  private readonly started = new Map<Probe, Process>();

  /** Those that have begun to start, and have not been told to stop. */
  get alive(): Probe[] {
    return [...this.started].filter(([, process]) => !process.life.ended).map(([probe]) => probe);
  }

  get running(): Probe[] {
    return this.alive.filter(({ running }) => running);
  }

  define({ name, placement, startMs = 0, broken }: ProbeOptions, release: number, process: Process): Service {
    const byEpoch = new Map<number, Probe>();
    return defineService({
      name,
      placement,
      start: async ({ node, epoch, signal }) => {
        const probe = { release, node, epoch, running: false };
        byEpoch.set(epoch, probe);
        this.started.set(probe, process);
        signal.addEventListener('abort', () => this.started.delete(probe));
        if (startMs > 0) await sleep(process, startMs);
        if (broken) throw new Error('This release does not start.');
        return { epoch: () => epoch };
      },
      run: ({ epoch, signal }) => {
        const probe = byEpoch.get(epoch)!;
        probe.running = true;
        signal.addEventListener('abort', () => Object.assign(probe, { running: false }));
        this.onRun?.(probe);
      },
    });
  }
}
