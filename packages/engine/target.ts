import type { Bell } from '../protocol/bell.js';
import type { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import type { QueueRecord } from '../sdk/queue.js';

/** The last step of a shard that this replica knows to have committed. */
export interface Committed {
  readonly version: number;
  readonly generation: number;
  /** By the input's log id. */
  readonly cursors: Readonly<Record<string, Cursor>>;
}

/** Where a shard's steps commit: a register for a handler, a database for a sink. */
export interface Target {
  /** The latest version that it has heard of. */
  readonly version: number;
  /** Rings when the version moves, or `committed` would throw. */
  readonly changes: Bell;
  committed(): Promise<Committed>;
  /** For a target that doesn't hear of its twins' commits: the next `committed` must go and look. */
  doubt?(): void;
  /** Starts a step on top of the version that it shows. */
  begin(): Work;
  /** Resolves once the committed step has had all its effects, or a later step has committed. */
  settled(): Promise<void>;
}

/** One replica's try at the next step. It has no effect unless its commit wins. */
export interface Work {
  /** Whether it has grown to a good size to commit. */
  readonly full: boolean;
  /** May give a promise. If it fails, the work is spoilt. */
  handle(record: QueueRecord): unknown;
  /** False if it lost, or can't tell. Throws a RecordFault if its records are to blame. */
  commit(cursors: Committed['cursors']): Promise<boolean>;
  /** It will never commit. */
  abandon(): void;
}

/** A step failed because of what it was given, so fewer records may do better. */
export class RecordFault extends Error {
  /** `index` counts the step's records before the one at fault, where that is known. */
  constructor(
    cause: unknown,
    readonly index?: number,
  ) {
    super('A record failed.', { cause });
  }
}

/** Small enough to stay far from the limit, and large enough to make the cost of a commit vanish. */
export const STEP_BYTES_TARGET = 700_000;
