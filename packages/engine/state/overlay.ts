import type { Changes } from '../../client/mirror.js';
import { kindOf } from '../../client/state-entries.js';
import { type StateIndex, Tally } from './state-index.js';

/** What a batch takes for an entry beside its key and text. */
export const ENTRY_OVERHEAD_BYTES = 20;
/** A guess at a value's size, until it is encoded. */
export const NEW_VALUE_BYTES = 64;

/** One step's encoded changes to the committed entries. A step gives each entry at most once. */
export class Overlay {
  /** Roughly what all of the step's changes will take, with those that are not yet encoded. */
  bytes = 0;
  private readonly changes: [entryKey: string, text: string | null][] = [];
  private readonly tally: Tally;
  private readonly removedMarks: string[] = [];

  constructor(readonly index: StateIndex) {
    this.tally = new Tally(index.tally.bytes, index.tally.timers);
  }

  /** Null deletes. */
  set(entryKey: string, text: string | null): void {
    this.bytes += entryKey.length + (text?.length ?? 0) + ENTRY_OVERHEAD_BYTES;
    this.replace(entryKey, this.index.entries.get(entryKey), text ?? undefined);
  }

  /** For a caller that has counted the bytes and knows the committed text. Undefined is no entry. */
  replace(entryKey: string, committed: string | undefined, text: string | undefined): void {
    if (text === committed) return;
    this.changes.push([entryKey, text ?? null]);
    this.tally.count(entryKey, committed, -1);
    this.tally.count(entryKey, text, 1);
  }

  /** Only what differs from the committed entries, and the state's size after that. Nothing is to be set afterwards. */
  seal(): { changes: Changes; tally: Tally } {
    return { changes: this.changes, tally: this.tally };
  }

  /** Until the step has committed, the cleared map's epoch must not be used again. */
  removeMark(entryKey: string): void {
    this.set(entryKey, null);
    this.removedMarks.push(entryKey);
  }

  /** Leaves the index as the committed entries are. */
  close(committed: boolean): void {
    const { entries, shelves } = this.index;
    for (const entryKey of committed ? this.removedMarks : this.changes.map(([entryKey]) => entryKey))
      if (kindOf(entryKey) === 'map') shelves.note(entryKey, entries.has(entryKey));
    this.index.settle(committed);
  }
}
