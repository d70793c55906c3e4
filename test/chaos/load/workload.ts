import type { PlainApi } from './plain-api.js';

export interface Verdict {
  /** What was checked, for the summary. */
  readonly facts: string[];
  readonly violations: string[];
}

export interface Workload {
  /** Writes until the signal aborts, and resolves when every write has had its answer. */
  run(stop: AbortSignal): Promise<unknown>;
  /** Whether all that was written has been processed. */
  isDrained?(api: PlainApi): Promise<boolean>;
  /** Reads what is stored and checks it. */
  judge(api: PlainApi): Promise<Verdict>;
}
