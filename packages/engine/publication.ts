import type { Logs } from '../client/logs.js';
import { checksumOf } from '../protocol/batch.js';
import { type DeadheatError, hasCode, rolledBack } from '../protocol/errors.js';
import { type LogRef, type Origin, Outcome } from '../protocol/generated/deadheat/v1/log.js';
import type { Step_Outgoing as Outgoing } from '../protocol/generated/deadheat/v1/stored.js';
import { Lifetime } from '../protocol/lifetime.js';
import type { ShardObserver } from './observer.js';
import type { Sealed } from './outbox.js';
import type { Sequences } from './output-census.js';

/** A loser gives the winner this long to publish a large outbox, unless it needs the outbox gone for its own next step. */
const WINNERS_START_MS = 5;
const PROBE_ABOVE_BYTES = 16_384;
const NO_BYTES = Buffer.alloc(0);

export interface Publisher {
  readonly logs: Logs;
  /** The shard, not the replica: all replicas send the very same appends. */
  readonly writer: string;
  /** Brings the replica up to date, which cancels the publication if a later step has committed. */
  catchUp(): Promise<void>;
  /** How far the shard had read when it committed the present step. */
  origin?(): Origin | undefined;
  onFailure(): void;
  readonly observer?: ShardObserver;
}

/** The second half of a committed step: its outbox, appended to the outputs by whoever gets there first. */
export class Publication {
  failed = false;
  private readonly lifetime: Lifetime;
  private running: Promise<void> | undefined;

  constructor(
    private readonly publisher: Publisher,
    private readonly step: Sealed,
    /** The version that the step built on. */
    private readonly race: number,
    private readonly own: boolean,
  ) {
    const { world, lifetime } = publisher.logs;
    this.lifetime = new Lifetime(lifetime);
    const start = (): void => void this.finish().catch(publisher.onFailure);
    if (own || step.outbox.every(({ batch }) => batch.length <= PROBE_ABOVE_BYTES)) start();
    else this.lifetime.onEnd(world.after(WINNERS_START_MS, start));
  }

  /** After a failure, this tries again. */
  finish(): Promise<void> {
    this.running ??= this.publishAll().then(
      () => {
        this.failed = false;
      },
      (error) => {
        if (this.lifetime.ended) return this.publisher.logs.lifetime.throwIfEnded();
        [this.failed, this.running] = [true, undefined];
        throw error;
      },
    );
    return this.running;
  }

  /** A later step has committed, and no step commits before the one below it is published. */
  cancel(): void {
    this.lifetime.end();
  }

  private async publishAll(): Promise<void> {
    const { outbox } = this.step;
    if (outbox.length === 0) return;
    const { logs, observer } = this.publisher;
    const [startedAt, traceparent] = [logs.world.elapsed(), observer?.traceparent(this.race, 'publish')];
    const origin = this.publisher.origin?.();
    await Promise.all(outbox.map((outgoing) => this.publish(outgoing, origin, traceparent)));
    observer?.published(this.race, startedAt);
  }

  private async publish(
    { log, batch }: Outgoing,
    origin: Origin | undefined,
    traceparent: string | undefined,
  ): Promise<void> {
    const logs = this.publisher.logs.within(this.lifetime);
    const token = { writer: this.publisher.writer, sequence: this.step.sequences[log!.id]!, pinned: false };
    const append = async (bytes: Buffer): Promise<Outcome> => {
      try {
        return (
          await logs.call(log!, 'append', { token, batch: bytes, checksum: checksumOf(batch), origin }, traceparent)
        ).outcome;
      } catch (error) {
        if (hasCode(error, 'IDEMPOTENCY_MISMATCH')) return Outcome.SUPERSEDED;
        throw error;
      }
    };
    let outcome = this.own || batch.length <= PROBE_ABOVE_BYTES ? Outcome.ABSENT : await append(NO_BYTES);
    if (outcome === Outcome.ABSENT) outcome = await append(batch);
    if (outcome === Outcome.STORED) return;
    await this.publisher.catchUp();
    this.lifetime.throwIfEnded();
    throw outputAhead();
  }
}

/** Throws unless the output's last batch from the shard is the last that the shard has committed for it. */
export async function checkOutput(
  publisher: Publisher,
  log: LogRef,
  settled: () => Promise<void>,
  sequenceNow: () => number,
  seen: Sequences | undefined,
): Promise<void> {
  const sequence = sequenceNow();
  if (seen && (seen[publisher.writer] ?? 0) === sequence) return;
  await settled();
  const token = { writer: publisher.writer, sequence: sequence + 1, pinned: false };
  const next = await publisher.logs.call(log, 'append', { token, batch: NO_BYTES, checksum: 0 }).catch((error) => {
    if (!hasCode(error, 'IDEMPOTENCY_MISMATCH')) throw error;
  });
  if (next?.outcome === Outcome.ABSENT) return;
  await publisher.catchUp();
  if (sequenceNow() === sequence) throw outputAhead();
}

function outputAhead(): DeadheatError {
  return rolledBack("an output has records from a step that the shard's state doesn't know");
}
