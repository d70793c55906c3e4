import type { Directive } from '../client/directives.js';
import type { Bell } from '../protocol/bell.js';
import { hasCode } from '../protocol/errors.js';
import type { Cursor, LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { Step } from '../protocol/generated/deadheat/v1/stored.js';
import type { Timer } from '../sdk/context.js';
import type { QueueRecord } from '../sdk/queue.js';
import type { Letter } from './failure/dead-letter.js';
import type { Sequences } from './output-census.js';
import type { Timeline } from './time/timeline.js';

/** What every kind of shard commits with each step. */
export interface Progress extends Readonly<Pick<Step, 'directive' | 'deadLettersInARow' | 'redrive'>> {
  /** By log id. */
  readonly cursors: Readonly<Record<string, Cursor>>;
}

/** The last step of a shard that this replica knows to have committed. */
export interface Committed extends Progress {
  readonly version: number;
  readonly generation: number;
}

/** Whether the committed steps have handled all that an input has below an offset. */
export type Reached = (log: string, offset: number) => boolean;

/** Where a shard's steps commit: a register for a handler or effect, a database for a sink. */
export interface Target {
  /** The latest version that it has heard of. */
  readonly version: number;
  /** Rings when the version moves, `committed` would throw, or `dueAt` may have changed. */
  readonly changes: Bell;
  committed(): Promise<Committed>;
  /** For a target that doesn't hear of its twins' commits: the next `committed` must go and look. */
  doubt?(): void;
  /** When it needs a step though no record arrives, on `world.now()`. */
  dueAt?(reached: Reached): number;
  /** Resolves when records that have been fetched may be handled. */
  admit?(): Promise<void> | undefined;
  /** Starts a step on top of the version that it shows. */
  begin(reached: Reached): Work;
  /** Resolves once the committed step has had all its effects, or a later step has committed. */
  settled(): Promise<void>;
  /** Throws if the output has more or fewer of the shard's batches than its steps have committed. It asks unless `seen` shows that they match. */
  checkOutput(log: LogRef, seen?: Sequences): Promise<void>;
}

/** One replica's try at the next step. It has no effect unless its commit wins. */
export interface Work {
  /** Whether it has grown to a good size to commit. */
  readonly full: boolean;
  readonly emitted: number;
  readonly schedule?: Schedule;
  /** May give a promise. If it fails, the work is spoilt. */
  handle(record: QueueRecord, watermark: number, recordWatermark: number): unknown;
  /** Takes the place of `handle` or `fire`. */
  giveUp(letter: Letter): void;
  /** Does its part of a directive that concerns this shard. `rewinds` says that an input goes back. */
  obey?(directive: Directive, rewinds: boolean): void;
  /** False if it lost, or can't tell. Throws a RecordFault if fewer records might do better. */
  commit(progress: Progress): Promise<boolean>;
  /** It will never commit. */
  abandon(): void;
}

/** The part of a handler's work that time sets going. */
export interface Schedule {
  readonly timeline: Timeline;
  /** Whether it has timers at all. */
  readonly timed: boolean;
  /** Deletes some state that has expired or been cleared. Says whether there was any. */
  sweep(): boolean;
  dueTimer(time: Timer['time']): Timer | undefined;
  /** Removes a due timer, before it is fired or given up on. */
  take(timer: Timer): void;
  /** Like `Work.handle`. */
  fire(timer: Timer): unknown;
}

/** A step failed because of what it was given, so fewer records may do better. */
export class RecordFault extends Error {
  /** `index` counts the step's records and timers before the one at fault, where that is known. */
  constructor(
    cause: unknown,
    readonly index?: number,
  ) {
    super('A record failed.', { cause });
  }
}

/** For the encoding and sending of a step, which can fail for what is in it. */
export async function blamingRecords(commit: () => Promise<boolean>): Promise<boolean> {
  try {
    return await commit();
  } catch (error) {
    throw hasCode(error, 'TOO_LARGE', 'INVALID_VALUE', 'STATE_TOO_LARGE') ? new RecordFault(error) : error;
  }
}

/** Small enough to stay far from the limit, and large enough to make the cost of a commit vanish. */
export const STEP_BYTES_TARGET = 700_000;

export function progressOf({ cursors, directive, deadLettersInARow, redrive }: Progress): Progress {
  return { cursors, directive, deadLettersInARow, redrive };
}
