import type { Frame } from '../../../packages/protocol/generated/deadheat/v1/log.js';
import { Head } from '../../../packages/protocol/generated/deadheat/v1/stored.js';
import type { CellSnapshot, Commit } from '../../../packages/store/store.js';
import type { Simulation } from '../world/simulation.js';
import { checkCleaning } from './cleaning.js';
import { framesIn, headIn, recordsIn, type StoredRecord, tableOf } from './stored.js';

/** All that was ever committed to one log, cleaned or not. */
export class History {
  head = Head.create();
  readonly records: StoredRecord[] = [];
  /** What cleaning has left. */
  present: StoredRecord[] = [];
  /** By their token. */
  readonly frames = new Map<string, Frame>();
  readonly listeners: ((record: StoredRecord) => void)[] = [];
  /** For a register, a batch is one swap. */
  readonly batchListeners: ((records: readonly StoredRecord[]) => void)[] = [];

  constructor(readonly id: string) {}

  tableBetween(from: number, to: number): Map<string | null, string> {
    return tableOf(this.records.filter(({ offset }) => from <= offset && offset < to));
  }

  frameOf({ token }: { token?: Frame['token'] }): Frame | undefined {
    return this.frames.get(`${token!.writer} ${token!.sequence}`);
  }
}

/** Watches every commit from inside the stores. The other checkers compare what clients are told with this. */
export class Ledger {
  private readonly histories = new Map<string, History>();
  private readonly opened = new WeakMap<Buffer, StoredRecord[]>();

  constructor(private readonly sim: Simulation) {}

  get all(): History[] {
    return [...this.histories.values()];
  }

  of(id: string): History {
    if (!this.histories.has(id)) this.histories.set(id, new History(id));
    return this.histories.get(id)!;
  }

  record(cell: string, { puts, deletes }: Commit, { head, blobs }: CellSnapshot): void {
    if (!cell.startsWith('log/')) return;
    const history = this.of(cell.slice('log/'.length));
    const [before, after] = [history.head, headIn(head)];
    history.head = after;
    const forward = after.start >= before.start && after.time >= before.time && after.deleted >= before.deleted;
    this.sim.check(forward, () => `The head of ${history.id} went back.`);

    let { end } = before;
    for (const { number, bytes } of puts) {
      if (number <= before.end) continue;
      for (const frame of framesIn(bytes)) {
        this.sim.check(frame.offset === end, () => `${history.id} ends at ${end}, and got a batch at ${frame.offset}.`);
        this.add(history, frame);
        end = frame.end;
      }
    }
    this.sim.check(after.end === end, () => `${history.id} has batches up to ${end}, and its head says ${after.end}.`);
    if (after.deleted) return;
    if (deletes.length > 0 || after.start > before.start || puts.some(({ number }) => number <= before.end)) {
      const left = blobs.flatMap(({ bytes }) => this.recordsOfBlob(bytes));
      checkCleaning(this.sim, history, before, left);
    }
    const { length } = history.present;
    this.sim.check(after.records === length, () => `${history.id} has ${length} records, and counts ${after.records}.`);
  }

  private add(history: History, frame: Frame): void {
    const token = `${frame.token!.writer} ${frame.token!.sequence}`;
    this.sim.check(!history.frames.has(token), () => `${history.id} stored the write "${token}" twice.`);
    history.frames.set(token, frame);
    const records = recordsIn(frame);
    for (const record of records) {
      history.records.push(record);
      history.present.push(record);
      for (const listener of history.listeners) listener(record);
    }
    for (const listener of history.batchListeners) listener(records);
  }

  private recordsOfBlob(bytes: Buffer): StoredRecord[] {
    if (!this.opened.has(bytes)) this.opened.set(bytes, framesIn(bytes).flatMap(recordsIn));
    return this.opened.get(bytes)!;
  }
}
