import { checksumOf } from '../protocol/batch.js';
import { BatchBuilder, type PackedRecord } from '../protocol/batch-builder.js';
import { DeadheatError, toDeadheatError } from '../protocol/errors.js';
import { type LogRef, Outcome, type Token } from '../protocol/generated/deadheat/v1/log.js';
import type { Logs } from './logs.js';

/** After this long, the log's end is looked up again, or a log that has forgotten the writer would search from far back. */
const IDLE_MS = 5_000;
const BATCH_BYTES_TARGET = 512 * 1_024;

interface Pending {
  readonly builder: BatchBuilder;
  readonly stored: Promise<number>;
  resolve(offset: number): void;
  reject(error: DeadheatError): void;
}

/** `after` is an end of the log from before the batch was first sent. Gives the offset of its first record. */
export async function appendBatch(
  logs: Logs,
  log: LogRef,
  token: Token,
  batch: Buffer,
  after: number,
): Promise<number> {
  const { outcome, offset } = await logs.call(log, 'append', { token, batch, checksum: checksumOf(batch), after });
  if (outcome !== Outcome.STORED) throw new DeadheatError('INTERNAL', `Another process writes as ${token.writer}.`);
  return offset;
}

/** A write that was sent and never answered may still be stored. */
export function unsure(error: unknown): DeadheatError {
  const cause = toDeadheatError(error);
  if (!cause.retryable && cause.code !== 'CANCELLED') return cause;
  const doubt = 'The write may or may not be stored; with an idempotency key it would be safe to send again.';
  return new DeadheatError('OUTCOME_UNKNOWN', `${cause.message} (${cause.code}) ${doubt}`, { cause });
}

/** Appends to one partition in order, once. One batch is in flight, and all that arrives meanwhile forms the next. */
export class PartitionWriter {
  private readonly pending: Pending[] = [];
  private token: Token;
  private end = 0;
  private endSeenAt = -Infinity;
  private sending: Promise<void> | undefined;

  constructor(
    private readonly logs: Logs,
    private readonly log: LogRef,
  ) {
    this.token = this.newWriter();
  }

  /** Resolves when all that was written so far is stored or has failed. */
  get idle(): Promise<void> | undefined {
    return this.sending;
  }

  /** Gives each record's offset. `json` is the caller's word that every value is one whole JSON text. */
  async write(records: readonly PackedRecord[], json: boolean): Promise<number[]> {
    const runs: { batch: Pending; first: number; count: number }[] = [];
    for (const record of records) {
      let batch = this.pending.at(-1);
      if (!batch?.builder.fits(record) || batch.builder.bytes >= BATCH_BYTES_TARGET || batch.builder.json !== json)
        batch = this.startBatch(json);
      if (runs.at(-1)?.batch === batch) runs.at(-1)!.count++;
      else runs.push({ batch, first: batch.builder.count, count: 1 });
      batch.builder.add(record);
    }
    this.sending ??= this.sendAll();

    const offsets: number[] = [];
    for (const { batch, first, count } of runs) {
      const start = await batch.stored.catch((error: DeadheatError) => {
        if (offsets.length === 0) throw error;
        throw new DeadheatError(
          'OUTCOME_UNKNOWN',
          `The first ${offsets.length} records are stored. For the rest: ${error.message}`,
        );
      });
      for (let index = 0; index < count; index++) offsets.push(start + first + index);
    }
    return offsets;
  }

  private startBatch(json: boolean): Pending {
    let settlers!: Pick<Pending, 'resolve' | 'reject'>;
    const stored = new Promise<number>((resolve, reject) => {
      settlers = { resolve, reject };
    });
    // A caller that has met one failed batch doesn't wait for its others.
    stored.catch(() => {});
    this.pending.push({ builder: new BatchBuilder(json), stored, ...settlers });
    return this.pending.at(-1)!;
  }

  private async sendAll(): Promise<void> {
    // Writes of the same turn of the event loop share the first batch.
    await undefined;
    while (this.pending.length > 0) {
      try {
        await this.sendNext();
      } catch (error) {
        // The sequence is bound to its bytes, and nothing may overtake the records that failed.
        this.token = this.newWriter();
        this.endSeenAt = -Infinity;
        for (const batch of this.pending.splice(0)) batch.reject(toDeadheatError(error));
      }
    }
    this.sending = undefined;
  }

  private async sendNext(): Promise<void> {
    const { logs, log } = this;
    if (logs.world.elapsed() - this.endSeenAt > IDLE_MS) this.end = (await logs.call(log, 'describe', {})).end;
    const { builder, resolve, reject } = this.pending.shift()!;
    this.token = { ...this.token, sequence: this.token.sequence + 1 };
    try {
      const offset = await appendBatch(logs, log, this.token, builder.finish(), this.end);
      [this.end, this.endSeenAt] = [offset + builder.count, logs.world.elapsed()];
      resolve(offset);
    } catch (error) {
      reject(unsure(error));
      throw error;
    }
  }

  private newWriter(): Token {
    return { writer: this.logs.world.randomId(), sequence: 0, pinned: false };
  }
}
