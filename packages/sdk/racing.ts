import type { Duration } from '../protocol/duration.js';
import { aDelay, aString, aWholeNumber, oneOf, type Rule } from './options.js';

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

export const RACING_RULES: Record<keyof RacingOptions, Rule> = {
  name: aString,
  replicas: aWholeNumber(1, 9),
  timeout: aDelay(1),
  startFrom: oneOf('earliest', 'latest'),
};

export const DEFAULT_REPLICAS = 2;
export const DEFAULT_TIMEOUT: Duration = '60s';
