import { isDeepStrictEqual } from 'node:util';
import type { DeploymentEntry } from '../client/catalog-entries.js';
import type { Logs } from '../client/logs.js';
import { Bell } from '../protocol/bell.js';
import { DeadheatError } from '../protocol/errors.js';
import { checkFormat } from '../protocol/formats.js';
import type { ReplicaReport } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { QueueRecord } from '../sdk/queue.js';
import type { Sink } from '../sdk/sink.js';
import { Sql } from '../sdk/sql.js';
import type { Letter } from './failure/dead-letter.js';
import { isPromise } from './lanes.js';
import type { ShardObserver } from './observer.js';
import { Outbox } from './outbox.js';
import type { Sequences } from './output-census.js';
import { checkOutput, Publication, type Publisher } from './publication.js';
import { NO_POSITION, type SinkDatabase, type SinkPosition, type SinkSlot } from './sink-database.js';
import {
  blamingRecords,
  type Committed,
  type Progress,
  progressOf,
  RecordFault,
  STEP_BYTES_TARGET,
  type Target,
  type Work,
} from './target.js';

/** The slot that guards `setup`, so that it runs once for each version of the code, however many replicas load it. */
const SETUP_PARTITION = -1;
const STEP_STATEMENTS_TARGET = 1_000;

export interface SinkPlan {
  readonly sink: Sink;
  readonly deployment: DeploymentEntry;
  readonly partition: number;
  readonly database: SinkDatabase;
}

/** Commits a sink's steps: its statements and its position, in one transaction. */
export class SinkTarget implements Target {
  readonly changes = new Bell();
  private readonly slot: SinkSlot;
  private readonly publisher: Publisher;
  private position: SinkPosition | undefined;
  private publication: Publication | undefined;
  private unsure = true;

  constructor(
    logs: Logs,
    private readonly plan: SinkPlan,
    observer: ShardObserver | undefined,
  ) {
    const { deployment, partition } = plan;
    this.slot = { sink: deployment.storedName ?? deployment.name, partition };
    const [writer, catchUp] = [`${deployment.id}.${partition}`, () => this.look()];
    this.publisher = { logs, writer, catchUp, onFailure: this.changes.ring, observer };
  }

  get version(): number {
    return this.position?.version ?? -1;
  }

  get figures(): Pick<ReplicaReport, 'position'> {
    const { position } = this;
    return {
      position: position && JSON.stringify({ ...this.own, version: position.version, generation: position.generation }),
    };
  }

  async committed(): Promise<Committed> {
    if (this.unsure) await this.look();
    this.unsure = false;
    if (this.publication?.failed) await this.settled();
    const { version, generation } = this.position!;
    return { version, generation, ...progressOf(this.own) };
  }

  doubt(): void {
    this.unsure = true;
  }

  begin(): Work {
    const outbox = new Outbox(this.publisher.logs.world.now());
    return new SinkWork(this.plan.sink, outbox, (progress, statements) => this.commit(progress, statements, outbox));
  }

  async settled(): Promise<void> {
    await this.publication?.finish();
  }

  checkOutput(log: LogRef, seen?: Sequences): Promise<void> {
    return checkOutput(
      this.publisher,
      log,
      () => this.settled(),
      () => this.own.sequences?.[log.id] ?? 0,
      seen,
    );
  }

  /** What a purged sink of the same name left means nothing. */
  private get own(): SinkPosition {
    return this.position?.deployment === this.plan.deployment.id ? this.position : NO_POSITION;
  }

  private async look(): Promise<void> {
    const before = this.position;
    const position = await this.plan.database.position(this.slot);
    // An answer that a commit has overtaken is old.
    if (this.position === before) this.adopt(position, false);
  }

  private adopt(position: SinkPosition, won: boolean): void {
    checkPosition(position);
    // A database that was restored comes to the same versions again, with other positions.
    if (position.version === this.version && isSame(position, this.position!)) return;
    this.position = position;
    this.publication?.cancel();
    const { outbox, sequences } = this.own;
    const batches = outbox?.map(({ log, batch }) => ({ log, batch: Buffer.from(batch, 'base64') }));
    this.publication =
      batches && new Publication(this.publisher, { outbox: batches, sequences: sequences! }, position.version - 1, won);
  }

  private async commit(progress: Progress, { list, owners }: Statements, letters: Outbox): Promise<boolean> {
    const { database, deployment } = this.plan;
    const { outbox, sequences } = letters.seal(this.own.sequences ?? {});
    const next: SinkPosition = {
      ...following(this.position!, deployment, progress),
      outbox:
        outbox.length > 0
          ? outbox.map(({ log, batch }) => ({ log: log!, batch: batch.toString('base64') }))
          : undefined,
      sequences: outbox.length > 0 ? sequences : this.own.sequences,
    };
    this.unsure = true;
    const result = await database.commit(this.slot, this.position!, next, list);
    if (result.outcome === 'rejected') {
      const error = new DeadheatError(
        result.outage ? 'OUTAGE' : 'HANDLER_FAILED',
        `The database refused it: ${result.message}`,
      );
      throw new RecordFault(error, result.statement === undefined ? undefined : owners[result.statement]);
    }
    const position = result.outcome === 'won' ? next : result.position;
    if (position) this.adopt(position, position === next);
    this.unsure = !position;
    return position === next;
  }
}

export async function setUpSink(database: SinkDatabase, sink: Sink, deployment: DeploymentEntry): Promise<void> {
  const slot = { sink: deployment.storedName ?? deployment.name, partition: SETUP_PARTITION };
  const texts = (sink.setup ?? []).map(({ text }) => text);
  const release = deployment.history?.at(-1)?.version;
  // A pause or a rename makes a new generation of the same code.
  const isDone = (at: SinkPosition): boolean =>
    at.generation >= deployment.generation ||
    (release !== undefined && at.release === release && at.deployment === deployment.id);
  for (let at = await database.position(slot); !isDone(at); at = await database.position(slot)) {
    checkPosition(at);
    const result = await database.commit(slot, at, { ...following(at, deployment, { cursors: {} }), release }, texts);
    if (result.outcome === 'rejected') throw new DeadheatError('DEPLOY_FAILED', `Its setup failed: ${result.message}`);
  }
}

function checkPosition({ format }: SinkPosition): void {
  checkFormat('sinkPosition', format, "The sink's position");
}

/** As the database compares them, which knows no undefined. */
function isSame(one: SinkPosition, other: SinkPosition): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify(one)), JSON.parse(JSON.stringify(other)));
}

function following({ version }: SinkPosition, { generation, id }: DeploymentEntry, progress: Progress): SinkPosition {
  return { version: version + 1, generation, deployment: id, ...progress };
}

interface Statements {
  readonly list: Sql[];
  /** For each, the index of the record that it came from. */
  readonly owners: number[];
}

class SinkWork implements Work {
  readonly emitted = 0;
  private readonly statements: Statements = { list: [], owners: [] };
  private records = 0;
  private bytes = 0;

  constructor(
    private readonly sink: Sink,
    private readonly outbox: Outbox,
    private readonly send: (progress: Progress, statements: Statements) => Promise<boolean>,
  ) {}

  get full(): boolean {
    return this.bytes >= STEP_BYTES_TARGET || this.statements.list.length >= STEP_STATEMENTS_TARGET;
  }

  handle(record: QueueRecord): unknown {
    const written = this.sink.write(record);
    return isPromise(written) ? written.then((resolved) => this.add(resolved)) : this.add(written);
  }

  giveUp(letter: Letter): void {
    this.outbox.addLetter(letter);
    this.records++;
  }

  commit(progress: Progress): Promise<boolean> {
    return blamingRecords(() => this.send(progress, this.statements));
  }

  abandon(): void {}

  private add(written: unknown): void {
    for (const statement of written instanceof Sql ? [written] : [written ?? []].flat()) {
      if (!(statement instanceof Sql)) {
        throw new DeadheatError(
          'HANDLER_FAILED',
          'write must give sql`…` statements, so that values stay apart from the SQL.',
        );
      }
      this.statements.list.push(statement);
      this.statements.owners.push(this.records);
      this.bytes += statement.length;
    }
    this.records++;
  }
}
