import { partitionLogs } from '../client/catalog-entries.js';
import { encodeValue, packRecord } from '../client/encode-record.js';
import type { QueueFormat } from '../client/queue-format.js';
import { type Headers, NO_HEADERS } from '../protocol/batch.js';
import { BatchBuilder, type PackedRecord, pack } from '../protocol/batch-builder.js';
import { DeadheatError, toDeadheatError } from '../protocol/errors.js';
import type { Step } from '../protocol/generated/deadheat/v1/stored.js';
import { LIMITS } from '../protocol/limits.js';
import { partitionOf } from '../protocol/partition.js';
import { traceHeadersOf } from '../protocol/trace-context.js';
import type { Timer } from '../sdk/context.js';
import type { EmitOptions } from '../sdk/handler.js';
import type { QueueRecord } from '../sdk/queue.js';
import type { Letter } from './failure/dead-letter.js';

/** What an emitted record takes after: the record or timer in hand. */
export type Origin = Pick<QueueRecord, 'key' | 'timestamp' | 'partition' | 'headers'> &
  Partial<Pick<QueueRecord, 'queue' | 'offset'>> & { readonly timer?: Timer };

/** A step's batches, and the sequences that the shard has reached with them. */
export type Sealed = Pick<Step, 'outbox' | 'sequences'>;

/** The watermarks for the batches of a handler's outputs. */
export interface Stamping {
  readonly outputs: readonly string[];
  readonly watermark: number;
  /** For an empty batch to each of these queues' partitions that gets no records. */
  readonly announcement?: { readonly queues: readonly string[]; readonly watermark: number };
}

export interface Output {
  readonly format: QueueFormat;
  readonly batches: Map<number, BatchBuilder>;
}

/** What one step emits: a batch for each partition that it writes to. */
export class Outbox {
  bytes = 0;
  count = 0;
  private overflowed = false;
  private readonly outputs = new Map<string, Output>();
  private letters: Output | undefined;

  constructor(
    private readonly now: number,
    /** Throws for a queue that is not among the outputs. Only a handler has any. */
    private readonly formatOf?: (queue: string) => QueueFormat,
  ) {}

  /** `eventTime` is what the origin's source had reached. A record that is older than that is late downstream too. */
  add(queue: string, value: unknown, options: EmitOptions | undefined, origin: Origin, eventTime: number): void {
    const output = this.outputs.get(queue) ?? this.open(queue);
    try {
      const { format } = output;
      const key = options?.key === undefined ? origin.key : options.key;
      const timestamp = options?.timestamp ?? origin.timestamp;
      const record = packRecord(format, key, encodeValue(format, value), timestamp, options?.headers, this.now);
      const traced = origin.headers === NO_HEADERS ? record : withTrace(record, options?.headers, origin.headers);
      this.put(output, traced, origin.partition, eventTime > timestamp ? eventTime - timestamp : 0);
    } catch (error) {
      throw toDeadheatError(error, 'INVALID_VALUE').at(`Emitting to ${queue}`);
    }
  }

  /** It may be a little over the limit for a record, so that the largest record fits in it. */
  addLetter({ format, key, json, headers, partition }: Letter): void {
    this.letters ??= this.outputs.get(format.entry.name) ?? { format, batches: new Map() };
    this.put(this.letters, pack(key, json, this.now, traceHeadersOf(headers)), partition, 0);
  }

  /** Numbers each batch after the last that the shard committed for its partition. */
  seal(before: Step['sequences'], stamping?: Stamping): Sealed {
    if (this.overflowed) {
      const limit = `${LIMITS.batchBytes} bytes, and ${LIMITS.batchRecords} records to one partition`;
      throw new DeadheatError('TOO_LARGE', `What one record emits is limited to ${limit}. Emit less at once.`);
    }
    if (this.letters) this.outputs.set(this.letters.format.entry.name, this.letters);
    for (const queue of stamping?.announcement?.queues ?? []) {
      const output = this.outputs.get(queue) ?? this.open(queue);
      for (const partition of output.format.entry.backends.keys()) batchOf(output, partition);
    }
    const sealed: Sealed = { outbox: [], sequences: { ...before } };
    for (const [queue, { format, batches }] of this.outputs) {
      const logs = partitionLogs(format.entry);
      const stamps = stamping?.outputs.includes(queue) ? stamping : undefined;
      for (const [partition, batch] of batches) {
        const log = logs[partition]!;
        const { watermark } = (batch.count > 0 ? stamps : stamps?.announcement) ?? {};
        sealed.outbox.push({ log, batch: batch.finish({ watermark }) });
        sealed.sequences[log.id] = (before[log.id] ?? 0) + 1;
      }
    }
    return sealed;
  }

  private open(queue: string): Output {
    const format = this.formatOf!(queue);
    const output =
      this.letters?.format.entry.name === queue ? { ...this.letters, format } : { format, batches: new Map() };
    this.outputs.set(queue, output);
    return output;
  }

  protected put(output: Output, record: PackedRecord, shard: number, lateness: number): void {
    const partitions = output.format.entry.backends.length;
    const batch = batchOf(output, record.key === null ? shard % partitions : partitionOf(record.key, partitions));
    // An overflow depends on the step's other records, so the handler must not get an error that it could catch.
    this.overflowed ||= this.bytes > LIMITS.batchBytes || !batch.fits(record);
    this.bytes += record.bytes + 16;
    this.count++;
    if (!this.overflowed) batch.add(record, lateness);
  }
}

function batchOf({ format, batches }: Output, partition: number): BatchBuilder {
  let batch = batches.get(partition);
  if (!batch) {
    batch = new BatchBuilder(format.json);
    batches.set(partition, batch);
  }
  return batch;
}

/** A record keeps a trace of its own, and goes without its origin's if that would take it over the size limit. */
function withTrace(record: PackedRecord, own: Headers | undefined, origins: Headers): PackedRecord {
  const trace = own?.traceparent === undefined ? traceHeadersOf(origins) : undefined;
  const traced = trace && pack(record.key, record.value, record.timestamp, { ...trace, ...own });
  return traced && traced.bytes <= LIMITS.recordBytes ? traced : record;
}
