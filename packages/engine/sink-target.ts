import type { DeploymentEntry } from '../client/catalog-entries.js';
import { Bell } from '../protocol/bell.js';
import { DeadheatError } from '../protocol/errors.js';
import type { QueueRecord } from '../sdk/queue.js';
import type { Sink } from '../sdk/sink.js';
import { Sql } from '../sdk/sql.js';
import { isPromise } from './attempt.js';
import type { SinkDatabase, SinkPosition, SinkSlot } from './sink-database.js';
import { type Committed, RecordFault, STEP_BYTES_TARGET, type Target, type Work } from './target.js';

/** The slot that guards `setup`, so that it runs once for each generation however many replicas load it. */
const SETUP_PARTITION = -1;
const STEP_STATEMENTS_TARGET = 1_000;

/** Commits a sink's steps: its statements and its position, in one transaction. */
export class SinkTarget implements Target {
  readonly changes = new Bell();
  private readonly slot: SinkSlot;
  private position: SinkPosition | undefined;
  private unsure = true;

  constructor(
    private readonly database: SinkDatabase,
    private readonly sink: Sink,
    private readonly deployment: DeploymentEntry,
    partition: number,
  ) {
    this.slot = { sink: deployment.storedName ?? deployment.name, partition };
  }

  get version(): number {
    return this.position?.version ?? -1;
  }

  async committed(): Promise<Committed> {
    if (this.unsure) this.position = await this.database.position(this.slot);
    this.unsure = false;
    const { version, generation, deployment, cursors } = this.position!;
    return { version, generation, cursors: deployment === this.deployment.id ? cursors : {} };
  }

  doubt(): void {
    this.unsure = true;
  }

  begin(): Work {
    return new SinkWork(this.sink, (cursors, statements) => this.commit(cursors, statements));
  }

  async settled(): Promise<void> {}

  private async commit(cursors: Committed['cursors'], { texts, owners }: Statements): Promise<boolean> {
    const next = following(this.position!, this.deployment, cursors);
    this.unsure = true;
    const result = await this.database.commit(this.slot, this.position!, next, texts);
    if (result.outcome === 'rejected') {
      const error = new DeadheatError('HANDLER_FAILED', `The database refused it: ${result.message}`);
      throw new RecordFault(error, result.statement === undefined ? undefined : owners[result.statement]);
    }
    [this.position, this.unsure] = [result.outcome === 'won' ? next : result.position, false];
    return result.outcome === 'won';
  }
}

export async function setUpSink(database: SinkDatabase, sink: Sink, deployment: DeploymentEntry): Promise<void> {
  const slot = { sink: deployment.storedName ?? deployment.name, partition: SETUP_PARTITION };
  const texts = (sink.setup ?? []).map(({ text }) => text);
  for (
    let at = await database.position(slot);
    at.generation < deployment.generation;
    at = await database.position(slot)
  ) {
    const result = await database.commit(slot, at, following(at, deployment, {}), texts);
    if (result.outcome === 'rejected') throw new DeadheatError('DEPLOY_FAILED', `Its setup failed: ${result.message}`);
  }
}

function following(
  { version }: SinkPosition,
  { generation, id }: DeploymentEntry,
  cursors: Committed['cursors'],
): SinkPosition {
  return { version: version + 1, generation, deployment: id, cursors };
}

interface Statements {
  readonly texts: string[];
  /** For each, the index of the record that it came from. */
  readonly owners: number[];
}

class SinkWork implements Work {
  private readonly statements: Statements = { texts: [], owners: [] };
  private records = 0;
  private bytes = 0;

  constructor(
    private readonly sink: Sink,
    private readonly send: (cursors: Committed['cursors'], statements: Statements) => Promise<boolean>,
  ) {}

  get full(): boolean {
    return this.bytes >= STEP_BYTES_TARGET || this.statements.texts.length >= STEP_STATEMENTS_TARGET;
  }

  handle(record: QueueRecord): unknown {
    const written = this.sink.write(record);
    return isPromise(written) ? written.then((resolved) => this.add(resolved)) : this.add(written);
  }

  commit(cursors: Committed['cursors']): Promise<boolean> {
    return this.send(cursors, this.statements);
  }

  abandon(): void {}

  private add(written: unknown): void {
    for (const statement of [written ?? []].flat()) {
      if (!(statement instanceof Sql)) {
        throw new DeadheatError(
          'HANDLER_FAILED',
          'write must give sql`…` statements, so that values stay apart from the SQL.',
        );
      }
      this.statements.texts.push(statement.text);
      this.statements.owners.push(this.records);
      this.bytes += statement.text.length;
    }
    this.records++;
  }
}
