import type { Entries } from '../client/entries.js';
import type { Logs } from '../client/logs.js';
import { type Changes, Mirror } from '../client/mirror.js';
import { Bell } from '../protocol/bell.js';
import { checkFormat } from '../protocol/formats.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { Step } from '../protocol/generated/deadheat/v1/stored.js';
import { encode } from '../protocol/wire.js';
import type { ShardObserver } from './observer.js';
import { originsOf } from './origin.js';
import type { Sequences } from './output-census.js';
import { checkOutput, Publication, type Publisher } from './publication.js';
import { type Committed, progressOf } from './target.js';

/** A handler's or effect's register for one shard, as one replica sees it. It publishes every step that it sees committed. */
export class StepRegister {
  step: Step = Step.create();
  readonly changes = new Bell();
  private readonly mirror: Mirror;
  private readonly publisher: Publisher;
  private publication: Publication | undefined;
  private proposed: Step | undefined;

  constructor(
    logs: Logs,
    log: LogRef,
    private readonly observer?: ShardObserver,
    /** A handler's. */
    inputs?: () => readonly LogRef[],
  ) {
    this.mirror = new Mirror(logs, log, (changes) => this.adopt(changes, this.mirror.wonLast));
    this.mirror.changes.listen(this.changes.ring);
    const originIn = inputs && originsOf(inputs);
    this.publisher = {
      logs,
      writer: log.id,
      catchUp: () => this.mirror.catchUp(),
      origin: originIn && (() => originIn(this.step)),
      onFailure: this.changes.ring,
      observer,
    };
  }

  get version(): number {
    return this.mirror.version;
  }

  /** Committed state, still encoded. */
  get entries(): Entries {
    return this.mirror.entries;
  }

  async committed(): Promise<Committed> {
    if (this.mirror.failure) throw this.mirror.failure;
    if (this.version < 0) await this.mirror.reach(0);
    if (this.publication?.failed) await this.settled();
    return { version: this.version, generation: this.step.generation, ...progressOf(this.step) };
  }

  async settled(): Promise<void> {
    await this.publication?.finish();
  }

  checkOutput(log: LogRef, seen?: Sequences): Promise<void> {
    return checkOutput(
      this.publisher,
      log,
      () => this.settled(),
      () => this.step.sequences[log.id] ?? 0,
      seen,
    );
  }

  /** The caller has seen the present step settle. */
  commit(step: Step, changes: Changes): Promise<boolean> {
    this.proposed = step;
    return this.mirror.swap(encode(Step, step), changes, this.observer?.traceparent(this.version, 'swap'));
  }

  /** Publishes the outbox and commits an empty step, after which no older generation can commit. */
  async seal(generation: number): Promise<void> {
    for (let seen = await this.committed(); seen.generation < generation; seen = await this.committed()) {
      await this.settled();
      if (this.version === seen.version) await this.commit({ ...this.step, generation, outbox: [] }, new Map());
    }
  }

  /** It gets no changes when all entries were replaced. */
  protected adopt(_changes: Changes | undefined, wonLast: boolean): void {
    const { value } = this.mirror;
    this.step = wonLast ? this.proposed! : decodeStep(value);
    this.publication?.cancel();
    this.publication = new Publication(this.publisher, this.step, this.version - 1, wonLast);
  }
}

export function decodeStep(value: Buffer | undefined): Step {
  const step = value ? Step.decode(value) : Step.create();
  checkFormat('step', step.format, "The shard's last step");
  return step;
}
