import { consume } from '../../packages/client/consume.js';
import { encodeRecord } from '../../packages/client/encode-record.js';
import { Producer } from '../../packages/client/producer.js';
import type { QueueFormat } from '../../packages/client/queue-format.js';
import { checksumOf } from '../../packages/protocol/batch.js';
import { BatchBuilder, pack } from '../../packages/protocol/batch-builder.js';
import type { LogRef } from '../../packages/protocol/generated/deadheat/v1/log.js';
import type { AnyQueue, NewRecord, QueueRecord } from '../../packages/sdk/queue.js';
import { START_OF_TIME } from '../sim/world/simulation.js';
import type { Site } from '../sim/world/site.js';

/** A write as the log takes it, for `append` or `push`. The texts need not be JSON. */
export function rawWrite(writer: string, sequence: number, ...texts: string[]) {
  const builder = new BatchBuilder(false);
  for (const text of texts) builder.add(pack(null, text, START_OF_TIME));
  const batch = builder.finish();
  return { token: { writer, sequence, pinned: false }, batch, checksum: checksumOf(batch) };
}

/** A queue in a story. `log` is its first partition. */
export class StageQueue {
  private readonly producer: Producer;

  constructor(
    private readonly site: Site,
    readonly definition: AnyQueue,
    readonly format: QueueFormat,
    readonly log: LogRef,
  ) {
    this.producer = new Producer(site.admin);
  }

  /** Every value that was ever committed, seen from inside the store. */
  get committed() {
    const records = this.site.historiesOf(this.format).flatMap((history) => history.records);
    return records.map(({ value }) => JSON.parse(value ?? 'null'));
  }

  get head() {
    return this.site.ledger.of(this.log.id).head;
  }

  pack(...records: NewRecord[]) {
    return records.map((record) => encodeRecord(this.format, record, this.site.sim.trueTime));
  }

  /** In one batch, without keys. */
  append(...values: unknown[]) {
    return this.producer.append(this.format, this.pack(...values.map((value) => ({ value }))));
  }

  send(record: NewRecord) {
    return this.producer.append(this.format, this.pack(record));
  }

  /** A commit for each. */
  async set(...entries: [key: string, value: unknown][]): Promise<void> {
    for (const [key, value] of entries) await this.send({ key, value });
  }

  clean() {
    return this.site.admin.logs.call(this.log, 'clean', {});
  }

  async read(): Promise<QueueRecord[]> {
    const records = [];
    for await (const page of consume(this.site.admin.logs, this.format, {})) records.push(...page);
    return records;
  }

  /** Waits for this many records, and a while longer for any that should not come. */
  async settlesAt(count: number) {
    await this.site.sim.until(`${this.definition.name} has ${count} records`, () => this.committed.length >= count);
    await this.site.sim.sleep(500);
    return this.committed;
  }
}
