import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { isRecordsSqlState } from '../../packages/engine/failure/blame.js';
import {
  NO_POSITION,
  type SinkDatabase,
  type SinkOutcome,
  type SinkPosition,
  type SinkSlot,
  type Statement,
} from '../../packages/engine/sink-database.js';
import { DeadheatError, messageOf } from '../../packages/protocol/errors.js';
import { postgresAddress, postgresTlsRemedy } from '../../packages/store/postgres-address.js';
import { Preparer } from './preparer.js';
import { INSTALL } from './schema.js';

const CONNECTIONS_MAX = 6;
const CONNECT_TIMEOUT_MS = 3_000;
/** Fewer records might not meet it, but it may as well come of a lock or a slow disk. */
const TIMEOUT_STATE = '57014';
/** A longer answer might not fit the socket's buffer, and a frozen client would then hold the server mid-transaction. */
const ANSWER_LENGTH_MAX = 4_000;
/** A serialization failure or a deadlock, which undoes the step. Run again, it wins or learns that it has lost. */
const CLASH = /^(40001|40P01)$/;
const CLASH_TRIES_MAX = 5;

/** Runs sinks' steps in one PostgreSQL database. */
export class PostgresSink implements SinkDatabase {
  private readonly pool: pg.Pool;
  private readonly preparer = new Preparer();
  private installed = false;

  constructor(
    private readonly name: string,
    url: string,
    private readonly cluster: string,
    private readonly timeoutMs: number,
  ) {
    this.pool = new pg.Pool({
      ...postgresAddress(url),
      fallback_application_name: 'deadheat-sink',
      max: CONNECTIONS_MAX,
      idleTimeoutMillis: 0,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      query_timeout: timeoutMs + CONNECT_TIMEOUT_MS,
      keepAlive: true,
    });
    // The pool drops an idle connection that breaks, and the next call reports whatever is still wrong.
    this.pool.on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
  }

  async position({ sink, partition }: SinkSlot): Promise<SinkPosition> {
    const slot = `cluster = ${quoted(this.cluster)} and sink = ${quoted(sink)} and partition = ${partition}`;
    try {
      if (!this.installed) await this.pool.query(INSTALL);
      this.installed = true;
      const { rows } = await this.pool.query(`select position from deadheat_positions where ${slot}`);
      return rows[0]?.position ?? NO_POSITION;
    } catch (error) {
      throw this.unavailable(error);
    }
  }

  async commit(
    slot: SinkSlot,
    expected: SinkPosition,
    next: SinkPosition,
    statements: readonly Statement[],
  ): Promise<SinkOutcome> {
    const run = (texts: readonly string[]): Promise<SinkOutcome> =>
      this.run(JSON.stringify({ cluster: this.cluster, ...slot, expected, next, statements: texts }));
    try {
      const result = await this.preparer.run(statements, run);
      if (result.outcome === 'lost' && result.position === null) return { ...result, position: NO_POSITION };
      if (result.outcome !== 'rejected') return result;
      // The function ends its message with the state, in brackets.
      return { ...result, outage: !isRecordsSqlState(result.message.slice(-6, -1)) };
    } catch (error) {
      // A deferred constraint fails at the commit, and the timeout ends the whole Query.
      const state = (error instanceof pg.DatabaseError && error.code) || '';
      const outage = !isRecordsSqlState(state);
      if (outage && state !== TIMEOUT_STATE) throw this.unavailable(error);
      return { outcome: 'rejected', statement: undefined, message: `${messageOf(error)} (${state})`, outage };
    }
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  private async run(step: string, tries = 1): Promise<SinkOutcome> {
    // Notices that a frozen client leaves unread would stop the server in the middle of the transaction.
    const settings = `set local statement_timeout = ${this.timeoutMs}; set local client_min_messages = error`;
    try {
      const answer = `case when answer ->> 'outcome' = 'lost' and length(answer::text) > ${ANSWER_LENGTH_MAX}
        then '{"outcome": "lost"}' else answer end`;
      const results = await this.pool.query(
        `${settings}; select ${answer} as result from deadheat_commit_v1(${quoted(step)}) answer`,
      );
      return (results as unknown as pg.QueryResult<{ result: SinkOutcome }>[]).at(-1)!.rows[0]!.result;
    } catch (error) {
      if (hasState(error, CLASH) && tries < CLASH_TRIES_MAX) return this.run(step, tries + 1);
      throw error;
    }
  }

  private unavailable(error: unknown): DeadheatError {
    return new DeadheatError(
      'STORE_UNAVAILABLE',
      `Database ${this.name}: ${messageOf(error)}. ${postgresTlsRemedy(error) ?? 'Check that it is up, and its --database URL.'}`,
    );
  }
}

function hasState(error: unknown, states: RegExp): error is pg.DatabaseError {
  return error instanceof pg.DatabaseError && states.test(error.code ?? '');
}

/** A tag that nobody can guess ends only where we end it, so the text needs no escaping. */
function quoted(text: string): string {
  const tag = `$q${randomBytes(12).toString('hex')}$`;
  return tag + text + tag;
}
