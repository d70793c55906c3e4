import { partitionLogs } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { storedToJson } from '../client/json-form.js';
import { type KeyPage, KeyPager, type PageOptions } from '../client/key-pager.js';
import { type KeyedLogs, type Row, scanRows, UNBOUNDED } from '../client/key-scan.js';
import { formatOf, type QueueFormat } from '../client/queue-format.js';
import { partitionOf } from '../protocol/partition.js';

export interface TableEntry {
  readonly key: string;
  readonly value: unknown;
}

/** Reads the last values of a queue's keys, as JSON, without holding the whole table. */
export class TableReader {
  private readonly pager: KeyPager<Buffer>;

  constructor(private readonly cluster: Cluster) {
    this.pager = new KeyPager(cluster.logs);
  }

  async ofKey(queue: string, key: string): Promise<TableEntry | undefined> {
    const format = formatOf(await this.cluster.queue(queue));
    const logs = partitionLogs(format.entry);
    const rowOf = (one: string): string | undefined => (one === key ? key : undefined);
    const source = { logs: [logs[partitionOf(key, logs.length)]!], rowOf, valueAt };
    const [row] = (await scanRows(this.cluster.logs, source, UNBOUNDED)).rows;
    return row && entryOf(format, row);
  }

  async page(queue: string, options: PageOptions): Promise<KeyPage<TableEntry>> {
    const format = formatOf(await this.cluster.queue(queue));
    const { prefix = '' } = options;
    const rowOf = (key: string): string | undefined => (key.startsWith(prefix) ? key : undefined);
    const page = await this.pager.page({ logs: partitionLogs(format.entry), rowOf, valueAt }, options);
    return { ...page, entries: page.entries.map((row) => entryOf(format, row)) };
  }
}

const valueAt: KeyedLogs<Buffer>['valueAt'] = (batch, index) => Buffer.from(batch.valueAt(index)!);

function entryOf({ codec }: QueueFormat, { name, entries }: Row<Buffer>): TableEntry {
  return { key: name, value: storedToJson(codec, entries[0]![1]) };
}
