import type { Batch } from '../protocol/batch.js';
import { LIMITS, tooLarge } from '../protocol/limits.js';
import { capacity } from '../runtime/capacity.js';

/** About what an entry takes in memory beside its key and value. */
const ENTRY_OVERHEAD_BYTES = 200;

/** A register's entries go out in one message, so what a call gathers for it is counted, and limited. */
export class EntryGatherer {
  private readonly sizes = new Map<string, number>();
  private bytes = 0;

  readonly entryAt = (batch: Batch, index: number): Buffer | null => {
    const key = batch.keyAt(index)!;
    const size = batch.bytesBetween(index, index + 1) + ENTRY_OVERHEAD_BYTES;
    const growth = Math.max(0, size - (this.sizes.get(key) ?? 0));
    if (this.bytes + growth > LIMITS.registerBytes)
      throw tooLarge('The register', this.bytes + growth, LIMITS.registerBytes, 'Spread its entries over more.');
    const refusal = capacity.gatheredBytes.take(growth);
    if (refusal) throw refusal;
    if (growth > 0) this.sizes.set(key, size);
    this.bytes += growth;
    const value = batch.valueAt(index);
    // A view would keep its whole batch in memory.
    return value && Buffer.from(value);
  };

  /** Once the message is made, or the call has failed. */
  release(): void {
    capacity.gatheredBytes.leave(this.bytes);
    this.sizes.clear();
    this.bytes = 0;
  }
}
