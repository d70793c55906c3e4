import { DeadheatError, messageOf } from '../../protocol/errors.js';
import { copy } from '../copy.js';
import type { QueueRecord } from '../queue.js';
import { type Aggregate, resultOf } from './aggregate.js';

/** An accumulator as it is stored. Past version 0 it is wrapped with its version, since a window outlives a deployment. */
export type Subtotal = unknown;

interface Versioned {
  readonly $version: number;
  readonly value: unknown;
}

/** Runs a user's aggregate on stored subtotals. Undefined is the subtotal of no records. */
export class Folder {
  constructor(
    private readonly aggregate: Aggregate,
    private readonly version: number,
    private readonly migrate: (accumulator: unknown, fromVersion: number) => unknown,
  ) {}

  add(subtotal: Subtotal, record: QueueRecord): Subtotal {
    const before = subtotal === undefined ? copy(this.aggregate.init()) : this.open(subtotal);
    return this.wrap(this.aggregate.add(before, record.value, record), 'add');
  }

  /** Uses both up. */
  merge(earlier: Subtotal, later: Subtotal): Subtotal {
    if (earlier === undefined || later === undefined) return earlier === undefined ? later : earlier;
    return this.wrap(this.aggregate.merge!(this.open(earlier), this.open(later)), 'merge');
  }

  /** Uses the subtotal up. */
  finish(subtotal: Subtotal): unknown {
    return resultOf(this.aggregate, this.open(subtotal));
  }

  private open(subtotal: Subtotal): unknown {
    if (this.version === 0) return subtotal;
    const from = (subtotal as Versioned | null)?.$version;
    if (from === undefined) return this.migrated(subtotal, 0);
    const { value } = subtotal as Versioned;
    return from === this.version ? value : this.migrated(value, from);
  }

  /** A failure here is the code's and not the record's, so it blocks and makes no dead letter. */
  private migrated(accumulator: unknown, from: number): unknown {
    try {
      const migrated = this.migrate(accumulator, from);
      if (migrated === undefined) throw new Error('migrate gave undefined');
      return copy(migrated);
    } catch (cause) {
      const what = `An accumulator can't go from version ${from} to ${this.version}: ${messageOf(cause)}`;
      throw new DeadheatError('STATE_VERSION', `${what}. Deploy a migrate that handles it.`, { cause });
    }
  }

  private wrap(value: unknown, madeBy: string): Subtotal {
    if (value === undefined)
      throw new DeadheatError('HANDLER_FAILED', `The aggregate's ${madeBy} gave undefined. Return the accumulator.`);
    return this.version === 0 ? value : ({ $version: this.version, value } satisfies Versioned);
  }
}
