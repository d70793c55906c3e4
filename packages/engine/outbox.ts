import { partitionLogs } from '../client/catalog-entries.js';
import { encodeValue, packRecord } from '../client/encode-record.js';
import type { QueueFormat } from '../client/queue-format.js';
import { BatchBuilder } from '../protocol/batch-builder.js';
import { DeadheatError, toDeadheatError } from '../protocol/errors.js';
import type { Step } from '../protocol/generated/deadheat/v1/stored.js';
import { LIMITS } from '../protocol/limits.js';
import { partitionOf } from '../protocol/partition.js';
import type { EmitOptions } from '../sdk/handler.js';
import type { QueueRecord } from '../sdk/queue.js';

interface Output {
  readonly format: QueueFormat;
  readonly batches: Map<number, BatchBuilder>;
}

/** What one step emits: a batch for each partition that it writes to. */
export class Outbox {
  bytes = 0;
  private overflowed = false;
  private readonly outputs = new Map<string, Output>();

  constructor(
    private readonly formatOf: (queue: string) => QueueFormat,
    private readonly now: number,
  ) {}

  add(queue: string, value: unknown, options: EmitOptions | undefined, source: QueueRecord): void {
    const { format, batches } = this.outputs.get(queue) ?? this.open(queue);
    try {
      const key = options?.key === undefined ? source.key : options.key;
      const timestamp = options?.timestamp ?? source.timestamp;
      const record = packRecord(format, key, encodeValue(format, value), timestamp, options?.headers, this.now);
      const partitions = format.entry.backends.length;
      const partition = key === null ? source.partition % partitions : partitionOf(key, partitions);
      if (!batches.has(partition)) batches.set(partition, new BatchBuilder(format.json));
      const batch = batches.get(partition)!;
      // An overflow depends on the step's other records, so the handler must not get an error that it could catch.
      this.overflowed ||= this.bytes > LIMITS.batchBytes || !batch.fits(record);
      this.bytes += record.bytes + 16;
      if (!this.overflowed) batch.add(record);
    } catch (error) {
      throw toDeadheatError(error, 'INVALID_VALUE').at(`Emitting to ${queue}`);
    }
  }

  /** Numbers each batch after the last that the shard committed for its partition. */
  seal(before: Step['sequences']): Pick<Step, 'outbox' | 'sequences'> {
    if (this.overflowed) {
      const limit = `${LIMITS.batchBytes} bytes, and ${LIMITS.batchRecords} records to one partition`;
      throw new DeadheatError('TOO_LARGE', `What one record emits is limited to ${limit}. Emit less at once.`);
    }
    const sealed: Pick<Step, 'outbox' | 'sequences'> = { outbox: [], sequences: { ...before } };
    for (const { format, batches } of this.outputs.values()) {
      const logs = partitionLogs(format.entry);
      for (const [partition, batch] of batches) {
        const log = logs[partition]!;
        sealed.outbox.push({ log, batch: batch.finish() });
        sealed.sequences[log.id] = (before[log.id] ?? 0) + 1;
      }
    }
    return sealed;
  }

  private open(queue: string): Output {
    const output = { format: this.formatOf(queue), batches: new Map() };
    this.outputs.set(queue, output);
    return output;
  }
}
