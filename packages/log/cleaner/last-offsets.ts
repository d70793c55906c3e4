import { offsetIn, type Run } from './scan.js';

const MEMORY_BYTES_MAX = 160 * 1_048_576;
const ENTRY_OVERHEAD_BYTES = 80;

/** The offset of each key's last record, in bounded memory. */
export class LastOffsets {
  readonly offsets = new Map<string, number>();
  private bytes = 0;

  get full(): boolean {
    return this.bytes >= MEMORY_BYTES_MAX;
  }

  /** `onRecord` learns the offset of the record that each one supersedes. */
  add(run: Run, onRecord?: (key: string, index: number, superseded: number | undefined) => void): void {
    const { batch, first, stop } = run;
    const keys = batch.keys(first, stop);
    for (let index = first; index < stop; index++) {
      const key = keys[index - first]!;
      if (key === null) continue;
      const superseded = this.offsets.get(key);
      if (superseded === undefined) this.bytes += key.length + ENTRY_OVERHEAD_BYTES;
      // A new key is decoded on its own, or it would keep its neighbours' text in memory.
      this.offsets.set(superseded === undefined ? batch.keyAt(index)! : key, offsetIn(run, index));
      onRecord?.(key, index, superseded);
    }
  }
}
