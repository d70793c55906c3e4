import type { Position } from '../../../packages/client/spread.js';
import type { Simulation } from '../world/simulation.js';
import type { History } from './ledger.js';

/** One thing that a caller wants stored, however many tries that takes. */
export interface Write {
  readonly records: readonly { key: string | null; value: string | null }[];
  positions?: readonly Position[];
}

const contentOf = (key: string | null, json: string | null) => `${key}=${json}`;
const jsonOf = (value: string | null) => (value === null ? null : JSON.stringify(value));

/** Checks that a queue holds what its writers were told: nothing lost, nothing twice, nothing that was refused. */
export class Receipts {
  /** How many more records with this content may yet be stored. Writers often send equal ones. */
  private readonly allowance = new Map<string, number>();
  private readonly owners = new Map<string, Write>();

  constructor(
    private readonly sim: Simulation,
    private readonly partitions: readonly History[],
  ) {
    for (const { listeners } of partitions) listeners.push(({ key, value }) => this.allow(contentOf(key, value), -1));
  }

  sent({ records }: Write): void {
    for (const { key, value } of records) this.allow(contentOf(key, jsonOf(value)), 1);
  }

  refused({ records }: Write): void {
    for (const { key, value } of records) this.allow(contentOf(key, jsonOf(value)), -1);
  }

  acknowledged(write: Write, positions: readonly Position[]): void {
    const { sim } = this;
    write.positions ??= positions;
    sim.check(JSON.stringify(write.positions) === JSON.stringify(positions), () => 'A retry got other positions.');
    write.records.forEach(({ key, value }, index) => {
      const { partition, offset } = positions[index]!;
      const place = `offset ${offset} of partition ${partition}`;
      const stored = this.partitions[partition]!.records[offset];
      sim.check(stored?.key === key && stored.value === jsonOf(value), () => `The acknowledged ${place} is wrong.`);
      sim.check((this.owners.get(place) ?? write) === write, () => `Two writes were both given ${place}.`);
      this.owners.set(place, write);
    });
  }

  private allow(content: string, more: number): void {
    const left = (this.allowance.get(content) ?? 0) + more;
    this.allowance.set(content, left);
    this.sim.check(left >= 0, () => `The record ${content} is stored more often than it was written.`);
  }
}
