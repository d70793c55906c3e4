import {
  NO_POSITION,
  type SinkDatabase,
  type SinkOutcome,
  type SinkPosition,
  type SinkSlot,
  type Statement,
  textOf,
} from '../../../packages/engine/sink-database.js';
import type { Process } from './process.js';
import { pickMishap, remoteCall, remoteCommit } from './remote-call.js';
import type { Simulation } from './simulation.js';

/** A database with one table. A statement inserts the one value that it quotes. */
export class FakeSinkDatabase {
  readonly rows: string[] = [];
  onRow: ((row: string) => void) | undefined;
  refuses: ((row: string) => boolean) | undefined;
  private positions = new Map<string, SinkPosition>();

  constructor(private readonly sim: Simulation) {}

  connect(process: Process): SinkDatabase {
    const { sim } = this;
    return {
      position: (slot) => remoteCall(sim, process, () => this.position(slot), pickMishap(sim, process)),
      commit: (...transaction) =>
        remoteCommit(sim, process, () => this.commit(...transaction), pickMishap(sim, process)),
    };
  }

  position({ sink, partition }: SinkSlot): SinkPosition {
    return this.positions.get(`${sink} ${partition}`) ?? NO_POSITION;
  }

  /** Gives what puts it back as it is now. */
  backUp(): () => void {
    const [rows, positions] = [[...this.rows], new Map(this.positions)];
    return () => {
      this.rows.splice(0, Infinity, ...rows);
      this.positions = new Map(positions);
    };
  }

  private commit(slot: SinkSlot, expected: SinkPosition, next: SinkPosition, list: readonly Statement[]): SinkOutcome {
    const position = this.position(slot);
    if (JSON.stringify(position) !== JSON.stringify(expected)) return { outcome: 'lost', position };
    const rows = list.map((statement) => textOf(statement).split("'")[1]!);
    const refused = rows.findIndex((row) => this.refuses?.(row));
    if (refused >= 0) {
      const statement = this.sim.random.chance(0.5) ? refused : undefined;
      return { outcome: 'rejected', statement, message: `Row ${rows[refused]} breaks a constraint.` };
    }
    this.sim.trace?.(`the database commits ${JSON.stringify({ slot, next, rows })}`);
    this.sim.check(next.generation >= position.generation, () => `Old code of sink ${slot.sink} followed newer code.`);
    this.positions.set(`${slot.sink} ${slot.partition}`, next);
    this.rows.push(...rows);
    for (const row of rows) this.onRow?.(row);
    return { outcome: 'won' };
  }
}
