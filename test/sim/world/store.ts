import type { BlobQuery, CellSnapshot, ChangeListener, Commit, Store } from '../../../packages/store/store.js';
import type { Process } from './process.js';
import { type Mishap, pickMishap, remoteCall, remoteCommit } from './remote-call.js';
import type { Simulation } from './simulation.js';

const COMMIT_BYTES_MAX = 1_540_000;
const COMMIT_OPERATIONS_MAX = 16;

/** A store that does no more than the Store interface promises, and holds its callers to their side of it. */
export class FakeStore {
  /** A cell is replaced, never changed, so a copy of this map is a backup. */
  cells = new Map<string, CellSnapshot>();
  onCommit: ((cell: string, commit: Commit, after: CellSnapshot) => void) | undefined;
  /** Lets a story fail the commits that it chooses. */
  mishapOf: ((cell: string, commit: Commit) => Mishap | undefined) | undefined;
  hints = true;
  private readonly watchers = new Map<Process, ChangeListener>();

  constructor(private readonly sim: Simulation) {}

  connect(process: Process): Store {
    const { sim } = this;
    const call = <T>(work: () => T) => remoteCall(sim, process, work, pickMishap(sim, process));
    return {
      commit: (cell, expected, commit) => {
        const mishap = this.mishapOf?.(cell, commit) ?? pickMishap(sim, process);
        return remoteCommit(sim, process, () => this.commit(process, cell, expected, commit), mishap);
      },
      read: (cell, query) => call(() => this.read(cell, query)),
      list: (prefix, after, limit) =>
        call(() =>
          [...this.cells.keys()]
            .filter((cell) => cell.startsWith(prefix) && cell > after)
            .sort()
            .slice(0, limit)
            .map((cell) => ({ cell, ...this.cells.get(cell)! })),
        ),
      remove: (cell, expected) =>
        call(() => {
          if (this.cells.get(cell)?.version === expected) this.cells.delete(cell);
        }),
      watch: (listener) => {
        this.watchers.set(process, listener);
        process.life.onEnd(() => this.watchers.delete(process));
      },
      close: async () => void this.watchers.delete(process),
    };
  }

  /** Tells the services what a driver does when it has reconnected. */
  reconnect(): void {
    for (const [process, listener] of this.watchers) process.run(() => listener.resumed());
  }

  private commit(by: Process, cell: string, expected: number, commit: Commit): boolean {
    const { sim } = this;
    const { version, head, puts, deletes } = commit;
    const deleted = (number: number) => deletes.some(({ after, through }) => after < number && number <= through);
    const bytes = puts.reduce((sum, put) => sum + put.bytes.length, head.length);
    const fits = bytes <= COMMIT_BYTES_MAX && puts.length + deletes.length <= COMMIT_OPERATIONS_MAX;
    const valid = Number.isSafeInteger(version) && version > expected && !puts.some(({ number }) => deleted(number));
    sim.check(fits && valid, () => `A commit to ${cell} is not one that a store must take.`);

    const before = this.cells.get(cell);
    if ((before?.version ?? 0) !== expected) return false;
    const stays = (number: number) => !deleted(number) && !puts.some((put) => put.number === number);
    const blobs = [...(before?.blobs.filter(({ number }) => stays(number)) ?? []), ...puts];
    const after = { version, head, blobs: blobs.sort((a, b) => a.number - b.number) };
    this.cells.set(cell, after);
    sim.trace?.(`${by.name} commits ${cell}, leaving blobs ${blobs.map(({ number }) => number)}`);
    this.onCommit?.(cell, commit, after);
    for (const [process, listener] of this.watchers) {
      if (!this.hints || sim.random.chance(sim.faults.loseHint)) continue;
      sim.carry(() => process.run(() => listener.changed(cell, version)));
    }
    return true;
  }

  private read(cell: string, query: BlobQuery | undefined): CellSnapshot | undefined {
    const { random, faults } = this.sim;
    const stored = this.cells.get(cell);
    if (!stored) return undefined;
    const blobs = [];
    let bytes = 0;
    for (const blob of stored.blobs) {
      if (!query || blob.number <= query.after) continue;
      blobs.push(blob);
      bytes += blob.bytes.length;
      if (bytes >= query.bytesMax || random.chance(faults.shortRead)) break;
    }
    return { version: stored.version, head: stored.head, blobs };
  }
}
