import type { Duration } from '../protocol/duration.js';
import { checkName } from '../protocol/names.js';
import type { Context, Timer } from './context.js';
import { aDuration, aFunction, aSpan, aString, aWholeNumber, checkOptions, names, type Rule } from './options.js';
import { type AnyQueue, isQueue, type RecordOf } from './queue.js';
import { aConcurrency, checkFailureOptions, RACING_RULES, type RacingOptions } from './racing.js';

export type { Context, EmitOptions, MapKey, MapRange, StateMap, TableView, Timer, Timers } from './context.js';

export interface HandlerOptions<Input extends AnyQueue, Output extends AnyQueue, State> extends RacingOptions {
  /** A shard for each partition, so all must have the same number. */
  inputs: readonly Input[];
  outputs?: readonly Output[];
  /** Queues to look keys up in, with `ctx.table`. Each runner holds all of each in memory. */
  tables?: readonly AnyQueue[];
  /** A key's first state. */
  state?: () => State;
  /** Deletes a key's state and maps once no record or timer has come for it for this long. */
  stateTtl?: Duration;
  /** Raise it when the state changes its form. 0 by default. Code with a lower one than is stored is refused. */
  stateVersion?: number;
  /** Gives the new form of a key's state, when a record or timer first comes for a key that an older version stored. */
  // biome-ignore lint/suspicious/noExplicitAny: only the author knows what older versions stored
  migrate?(state: any, fromVersion: number, ctx: Context<unknown, Output>): NoInfer<State>;
  /** Describes the settings that give the state its meaning. It can change only together with `stateVersion`. */
  stateShape?: string;
  /**
   * The bytes of memory that its state may take in one runner. Past that, a step that adds more blocks. By default 1 GiB,
   * or a third of the thread's heap if that is less.
   */
  stateLimit?: number;
  /** How far the watermark stays behind the sources, to wait for records that are out of order. 0 by default. */
  grace?: Duration;
  /** A source that has been silent for this long stops holding the watermark back. Never, by default. */
  idleAfter?: Duration;
  /** How many keys an async handler works on at once in each shard. A key's records keep their order. 1 by default. */
  concurrency?: number;
  /** The store for its state, or one for each shard. */
  backend?: string | readonly string[];
  /**
   * A replica that lost the last step waits this long before it competes. That saves CPU and lengthens a failover.
   * `'auto'` waits three times what steps have lately taken, and spreads the shards' winners over the runners.
   */
  hedge?: Duration | 'auto';
  /**
   * Runs on every replica, maybe several times for one record, and one run's result commits. So it may read clocks and
   * random numbers, but must act on the world only through `ctx`. If it throws, its shard waits and tries again.
   */
  handle(record: RecordOf<Input>, ctx: Context<State, Output>): unknown;
  /** Runs as `handle` does, for the timer's key. Timers fire in the order of their times. */
  onTimer?(timer: Timer, ctx: Context<State, Output>): unknown;
}

export interface Handler<Input extends AnyQueue = AnyQueue, Output extends AnyQueue = AnyQueue, State = unknown>
  extends HandlerOptions<Input, Output, State> {
  readonly kind: 'handler';
}

const distinctQueues = (value: unknown): boolean =>
  Array.isArray(value) && value.every(isQueue) && new Set(value.map(({ name }) => name)).size === value.length;

const RULES: Record<keyof HandlerOptions<never, never, never>, Rule> = {
  ...RACING_RULES,
  inputs: ['a list of one or more different queues', (value) => distinctQueues(value) && (value as []).length > 0],
  outputs: ['a list of different queues', distinctQueues],
  tables: ['a list of different queues', distinctQueues],
  state: aFunction,
  stateTtl: aSpan,
  stateVersion: aWholeNumber(0, 1_000_000_000),
  migrate: aFunction,
  stateShape: aString,
  stateLimit: aWholeNumber(1),
  grace: aDuration,
  idleAfter: aSpan,
  concurrency: aConcurrency,
  backend: names,
  hedge: [`${aDuration[0]}, or 'auto'`, (value) => value === 'auto' || aDuration[1](value)],
  handle: aFunction,
  onTimer: aFunction,
};

export function defineHandler<Input extends AnyQueue, Output extends AnyQueue = never, State = undefined>(
  options: HandlerOptions<Input, Output, State>,
): Handler<Input, Output, State> {
  checkName(options.name, 'handler');
  checkOptions(`Handler ${options.name}`, options, RULES, ['inputs', 'handle']);
  checkFailureOptions(`Handler ${options.name}`, options, options.inputs);
  return { ...options, kind: 'handler' };
}

/** Whether the handlers before it must pass their watermarks on even where they emit nothing. */
export function usesEventTime({ onTimer, grace, idleAfter }: Handler): boolean {
  return onTimer !== undefined || grace !== undefined || idleAfter !== undefined;
}
