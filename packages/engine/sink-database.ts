import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { Sql } from '../sdk/sql.js';
import type { Progress } from './target.js';

/** A sink's place in its input. It is stored as JSON in the sink's own database, beside the rows that it accounts for. */
export interface SinkPosition extends Progress {
  /** Absent for the first. */
  readonly format?: number;
  /** 0 before the first commit. */
  readonly version: number;
  readonly generation: number;
  /** The deployment that the cursors belong to. After a purge they mean nothing. */
  readonly deployment: string;
  /** In the slot that guards `setup`: the version of the deployment for which that ran. */
  readonly release?: number;
  /** The step's dead letters, each batch in base64. They stay until a later step, which waits for them to be published. */
  readonly outbox?: readonly { readonly log: LogRef; readonly batch: string }[];
  /** The shard's last sequence in each partition of a dead-letter queue. */
  readonly sequences?: Readonly<Record<string, number>>;
}

export const NO_POSITION: SinkPosition = { version: 0, generation: 0, deployment: '', cursors: {} };

export interface SinkSlot {
  readonly sink: string;
  readonly partition: number;
}

export type Statement = Sql | string;

export function textOf(statement: Statement): string {
  return typeof statement === 'string' ? statement : statement.text;
}

export type SinkOutcome =
  | { readonly outcome: 'won' }
  /** The winner's position is left out if it is long. */
  | { readonly outcome: 'lost'; readonly position?: SinkPosition }
  /** Nothing was committed. `statement` is the index of the one that failed, where that is known. */
  | {
      readonly outcome: 'rejected';
      readonly statement: number | undefined;
      readonly message: string;
      /** No record is to blame. */
      readonly outage?: boolean;
    };

/** A call that rejects may have committed, or may yet. */
export interface SinkDatabase {
  position(slot: SinkSlot): Promise<SinkPosition>;
  /**
   * One transaction that runs the statements only if it can move the position from `expected`.
   * A caller frozen at any instant holds no lock.
   */
  commit(
    slot: SinkSlot,
    expected: SinkPosition,
    next: SinkPosition,
    statements: readonly Statement[],
  ): Promise<SinkOutcome>;
}
