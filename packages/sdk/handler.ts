import type { Duration } from '../protocol/duration.js';
import { checkName } from '../protocol/names.js';
import { aDuration, aFunction, checkOptions, names, type Rule } from './options.js';
import { type AnyQueue, isQueue, type NewRecord, type QueueRecord, type ValueOf } from './queue.js';
import { RACING_RULES, type RacingOptions } from './racing.js';

export type EmitOptions = Omit<NewRecord, 'value'>;

export interface Context<State = unknown, Output extends AnyQueue = AnyQueue> {
  readonly key: string | null;
  /** This key's state. Change it or assign to it. It must be plain JSON data. */
  state: State;
  /** Deletes this key's state. */
  clear(): void;
  /**
   * Adds a record to an output, exactly once, if this replica's step wins. The value is copied at the call.
   * The key and timestamp are the input's unless others are given. Null writes a tombstone.
   */
  emit<Q extends Output>(queue: Q, value: ValueOf<Q> | null, options?: EmitOptions): void;
  /** The step's time in epoch milliseconds. It is committed with the step, and never goes back. */
  readonly now: number;
  /** Aborts when the step can no longer commit. */
  readonly signal: AbortSignal;
}

export interface HandlerOptions<Input extends AnyQueue, Output extends AnyQueue, State> extends RacingOptions {
  /** A shard for each partition, so all must have the same number. */
  inputs: readonly Input[];
  outputs?: readonly Output[];
  /** A key's first state. */
  state?: () => State;
  /** The store for its state, or one for each shard. */
  backend?: string | readonly string[];
  /** A replica that lost the last step waits this long before it competes. That saves CPU and lengthens a failover. */
  hedge?: Duration;
  /**
   * Runs on every replica, maybe several times for one record, and one run's result commits. So it may read clocks and
   * random numbers, but must act on the world only through `ctx`. If it throws, its shard waits and tries again.
   */
  handle(record: QueueRecord<ValueOf<Input>>, ctx: Context<State, Output>): unknown;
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
  state: aFunction,
  backend: names,
  hedge: aDuration,
  handle: aFunction,
};

export function defineHandler<Input extends AnyQueue, Output extends AnyQueue = never, State = undefined>(
  options: HandlerOptions<Input, Output, State>,
): Handler<Input, Output, State> {
  checkName(options.name, 'handler');
  checkOptions(`Handler ${options.name}`, options, RULES, ['inputs', 'handle']);
  return { ...options, kind: 'handler' };
}
