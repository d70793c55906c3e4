import type { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import type { Timer } from '../sdk/context.js';

// Stored as JSON in a deployment's catalog entry. A field here is never removed or given another meaning.

/**
 * An operator's order to a deployment's shards. Each shard carries out those above the last that it has committed, in
 * order, in steps that record their numbers. So each takes effect exactly once, however the replicas race.
 */
export type Directive = {
  /** The catalog's version when it was given. Those that share it are carried out in one step. */
  readonly number: number;
} & (SkipRecord | SkipTimer | Reset | Redrive);

/** Passes over the record that blocks a shard, unless the shard has passed it already. */
export interface SkipRecord {
  readonly kind: 'skip';
  readonly shard: number;
  /** The id of the partition that holds it. */
  readonly log: string;
  readonly offset: number;
  /** The place after it, as for a reset. */
  readonly next?: Cursor;
}

export interface SkipTimer {
  readonly kind: 'skip-timer';
  readonly shard: number;
  readonly timer: Pick<Timer, 'key' | 'name' | 'at'>;
}

export interface Reset {
  readonly kind: 'reset';
  /** By log id. An input that is not named stays where it is. */
  readonly offsets: Readonly<Record<string, number>>;
  /** The same places, with the checksums that show if a store goes back behind them. */
  readonly cursors?: Readonly<Record<string, Cursor>>;
  /** Inputs that stay where they are if the shard has passed the offset meanwhile. */
  readonly forwardOnly?: readonly string[];
  /** Also deletes all state, maps and timers, in each shard that has an input among `offsets`. */
  readonly clearState: boolean;
}

/** Each shard handles its own dead letters again, but for those that an earlier redrive took. */
export interface Redrive {
  readonly kind: 'redrive';
  /** The start and end of each partition of the dead-letter queue, by log id. */
  readonly ranges: Readonly<Record<string, { readonly from: number; readonly until: number }>>;
}
