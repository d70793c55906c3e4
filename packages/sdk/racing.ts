import { DAY_MS, type Duration, toMs } from '../protocol/duration.js';
import { aString, aWholeNumber, oneOf, type Rule } from './options.js';

/** What handlers and sinks have in common. */
export interface RacingOptions {
  /** State and positions belong to this name, through every new version of the code. */
  name: string;
  /** How many copies of each shard race. 2 by default; with 1, a failure means a pause. */
  replicas?: number;
  /** How long one record may take. 60 seconds by default. */
  timeout?: Duration;
  /** Where to begin in an input that it has never read. `'earliest'` by default. */
  startFrom?: 'earliest' | 'latest';
}

/** A sink's is also PostgreSQL's statement_timeout, which is 32 bits of milliseconds. */
const TIMEOUT_MS_MAX = 24 * DAY_MS;
const fits = (ms: number): boolean => ms > 0 && ms <= TIMEOUT_MS_MAX;
const aTimeout: Rule = ['a duration from 1ms to 24d', (value) => fits(toMs(value as Duration, 'timeout'))];

export const RACING_RULES: Record<keyof RacingOptions, Rule> = {
  name: aString,
  replicas: aWholeNumber(1, 9),
  timeout: aTimeout,
  startFrom: oneOf('earliest', 'latest'),
};

export const DEFAULT_REPLICAS = 2;
export const DEFAULT_TIMEOUT: Duration = '60s';
