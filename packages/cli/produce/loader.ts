import { partitionLogs } from '../../client/catalog-entries.js';
import { placeOf } from '../../client/decode-records.js';
import type { Logs } from '../../client/logs.js';
import { appendBatch } from '../../client/partition-writer.js';
import type { QueueFormat } from '../../client/queue-format.js';
import { Spread } from '../../client/spread.js';
import { splitIntoBatches } from '../../protocol/batch-builder.js';
import { toDeadheatError } from '../../protocol/errors.js';
import { PIN_LIFE_MS } from '../../protocol/policy.js';
import { seriesId } from '../../protocol/writers.js';
import type { Load, LoadJournal, Mark, PartPlan } from './load-journal.js';
import type { Part } from './parts.js';

/**
 * Stores a load's parts, one after another. Each part's plan is in the journal before any of it is sent, so whoever
 * resumes the load repeats the same writes, and the logs recognise those that they have.
 */
export class Loader {
  private turn: number;

  constructor(
    private readonly logs: Logs,
    private readonly queue: QueueFormat,
    private readonly journal: LoadJournal,
    /** What is known to be stored, which may be ahead of the journal. */
    public load: Load,
    private saved: Load | undefined,
  ) {
    this.turn = Math.floor(logs.world.random() * 2 ** 20);
  }

  async send({ records, until }: Part, types: string): Promise<void> {
    const { logs, queue } = this;
    const partitions = partitionLogs(queue.entry);
    const earlier = this.load.sending;
    const defaults = earlier ?? { arrivedAt: logs.world.now(), keylessPartition: this.turn++ % partitions.length };
    const { byPartition } = new Spread(queue.entry, records, defaults);
    const plan = earlier ?? { ...defaults, ...(await this.place([...byPartition.keys()], until)) };
    await this.save({ ...this.load, types, sending: plan });
    // Once compaction has stopped sparing the part's tokens, only an unpinned write admits that the log can't tell.
    const pinned = logs.world.now() - plan.arrivedAt < PIN_LIFE_MS;
    const outcomes = await Promise.allSettled(
      [...byPartition].map(async ([partition, own]) => {
        for (const [index, builder] of splitIntoBatches(own, queue.json).entries()) {
          const token = { writer: `${plan.writer}.${index}`, sequence: 1, pinned };
          await appendBatch(logs, partitions[partition]!, token, builder.finish(), plan.ends[partition] ?? 0).catch(
            (error) => Promise.reject(toDeadheatError(error).at(placeOf(queue.entry.name, partition))),
          );
        }
      }),
    );
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    this.load = { ...this.load, stored: until, sending: undefined };
  }

  /** Brings the journal up to date. A load that has sent nothing needs no entry. */
  async close(finished: boolean): Promise<void> {
    if (this.saved) await this.save({ ...this.load, finished });
  }

  private async place(touched: number[], until: Mark): Promise<Pick<PartPlan, 'until' | 'writer' | 'ends'>> {
    const partitions = partitionLogs(this.queue.entry);
    const endOf = async (partition: number): Promise<[number, number]> => [
      partition,
      (await this.logs.call(partitions[partition]!, 'describe', {})).end,
    ];
    return {
      until,
      writer: seriesId(this.logs.world),
      ends: Object.fromEntries(await Promise.all(touched.map(endOf))),
    };
  }

  private async save(load: Load): Promise<void> {
    await this.journal.save(load, this.saved);
    [this.load, this.saved] = [load, load];
  }
}
