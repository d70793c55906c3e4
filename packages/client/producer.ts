import type { PackedRecord } from '../protocol/batch-builder.js';
import { DeadheatError, hasCode } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { partitionLogs, type QueueEntry } from './catalog-entries.js';
import type { Cluster } from './cluster.js';
import { appendOnce } from './idempotency.js';
import { PartitionWriter } from './partition-writer.js';
import type { QueueFormat } from './queue-format.js';
import { type Position, Spread } from './spread.js';

/** About what a record takes in memory beside its bytes, until it is stored. */
const WAITING_RECORD_BYTES = 128;

/** A process's writers, one for each partition that it has written to. */
export class Producer {
  private readonly writers = new Map<string, { id: string; partitions: PartitionWriter[] }>();
  private turn: number;
  private unstoredBytes = 0;
  /** From a refusal until all is stored, so that no later call overtakes the refused one. */
  private full = false;

  constructor(private readonly cluster: Cluster) {
    this.turn = Math.floor(cluster.world.random() * 2 ** 20);
  }

  /** Without a key, calls are stored in the order in which they were made. Records without a key stay together. */
  async append(
    format: QueueFormat,
    records: readonly PackedRecord[],
    idempotencyKey?: string,
    traceparent?: string,
  ): Promise<Position[]> {
    let bytes = 0;
    for (const record of records) bytes += record.bytes + WAITING_RECORD_BYTES;
    this.full = this.unstoredBytes > 0 && (this.full || this.unstoredBytes + bytes > LIMITS.unstoredBytes);
    if (this.full) throw outpaced(format.entry);
    this.unstoredBytes += bytes;
    try {
      return await this.store(format, records, idempotencyKey, traceparent);
    } finally {
      this.unstoredBytes -= bytes;
    }
  }

  async drain(): Promise<void> {
    await Promise.all([...this.writers.values()].flatMap(({ partitions }) => partitions.map((writer) => writer.idle)));
  }

  private async store(
    format: QueueFormat,
    records: readonly PackedRecord[],
    idempotencyKey?: string,
    traceparent?: string,
  ): Promise<Position[]> {
    const { entry, json } = format;
    const defaults = {
      arrivedAt: this.cluster.world.now(),
      keylessPartition: this.turn++ % entry.backends.length,
      traceparent,
    };
    try {
      if (idempotencyKey) return await appendOnce(this.cluster.logs, format, records, defaults, idempotencyKey);
      const writers = this.writersOf(entry);
      return await new Spread(entry, records, defaults).store(
        (partition, own) => writers[partition]!.write(own, json),
        false,
      );
    } catch (error) {
      if (!hasCode(error, 'LOG_DELETED')) throw error;
      await this.cluster.catalog.catchUp();
      const current = this.cluster.knownQueue(entry.name);
      if (current.id === entry.id || current.codec !== entry.codec) throw error;
      // The local catalog was behind: the caller meant the queue that has the name now.
      return this.store({ ...format, entry: current }, records, idempotencyKey, traceparent);
    }
  }

  private writersOf(queue: QueueEntry): PartitionWriter[] {
    if (this.writers.get(queue.name)?.id !== queue.id) {
      const partitions = partitionLogs(queue).map((log) => new PartitionWriter(this.cluster.logs, log));
      this.writers.set(queue.name, { id: queue.id, partitions });
    }
    return this.writers.get(queue.name)!.partitions;
  }
}

function outpaced({ name }: QueueEntry): DeadheatError {
  const cause = `Appends are made faster than they are stored, and ${LIMITS.unstoredBytes / 1_048_576} MiB are waiting.`;
  return new DeadheatError(
    'OVERLOADED',
    `Queue ${name}: ${cause} This one stored nothing. Await the earlier ones first.`,
  );
}
