import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import type { QueueEntry } from '../client/catalog-entries.js';
import { type ConsumeOptions, openReaders } from '../client/consume.js';
import type { Logs } from '../client/logs.js';
import { type PartitionReader, recordsOf } from '../client/partition-reader.js';
import type { QueueFormat } from '../client/queue-format.js';
import { Bell } from '../protocol/bell.js';
import { DeadheatError } from '../protocol/errors.js';
import { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';
import { capacity } from '../runtime/capacity.js';
import type { QueueRecord } from '../sdk/queue.js';
import { readPlace, writePlace } from './place-text.js';
import { PortionReader } from './portion-reader.js';

export interface FeedOptions extends Pick<ConsumeOptions, 'partition' | 'from' | 'follow'> {
  /** A `place` from an earlier feed of the same partitions. It overrides `from`. */
  readonly after?: string;
}

export interface Fed {
  readonly records: QueueRecord[];
  /** Where every partition stands after these records. */
  readonly place: string;
}

/**
 * A queue's records, starting with an answer at once. It holds one portion, however many partitions there are and
 * however slow its consumer is.
 */
export async function* followQueue(outer: Logs, format: QueueFormat, options: FeedOptions): AsyncGenerator<Fed> {
  const { entry } = format;
  const { after, partition } = options;
  const count = partition === undefined ? entry.backends.length : 1;
  const refusal = capacity.followedPartitions.take(count);
  if (refusal) throw refusal;
  const logs = outer.within(new Lifetime(outer.lifetime));
  try {
    const starts = await openReaders(logs, entry, after ? { partition } : options);
    const readers = starts.map((start) => new PortionReader(entry, start.partition, start.cursor));
    if (after) resume(entry, readers, after);
    yield* feed(logs, format, readers, options.follow ?? false);
  } finally {
    logs.lifetime.end();
    capacity.followedPartitions.leave(count);
  }
}

async function* feed(logs: Logs, format: QueueFormat, readers: PortionReader[], follow: boolean): AsyncGenerator<Fed> {
  const patient = logs.within(logs.lifetime, Infinity);
  const behind = [...readers];
  const ends = new Map<PortionReader, number>();
  const news = new Bell();
  // In a function of its own, since a suspended generator would keep the page alive.
  const readFrom = async (reader: PortionReader, own: Logs): Promise<QueueRecord[]> => {
    const portion = await reader.read(own, {});
    const end = follow ? portion.end : Math.max(ends.get(reader) ?? portion.end, portion.wholeFrom);
    ends.set(reader, end);
    if (portion.next.offset < end) behind.push(reader);
    else if (follow) reader.onMore(patient, wake.bind(undefined, reader));
    return [...recordsOf(format, reader.partition, portion, portion.next.offset)].flat();
  };
  const wake = (reader: PortionReader): void => {
    behind.push(reader);
    news.ring();
  };
  for (let first = true; behind.length > 0 || follow; first = false) {
    if (behind.length === 0) await news.wait(logs.lifetime);
    logs.lifetime.throwIfEnded();
    const records = await readFrom(behind.shift()!, first || !follow ? logs : patient);
    if (first || records.length > 0) yield { records, place: placeOf(format.entry, readers) };
  }
}

/** The queue's id, and then each reader's partition and cursor. */
function placeOf({ id }: QueueEntry, readers: readonly PartitionReader[]): string {
  const writer = new BinaryWriter();
  for (const { partition, cursor } of readers) {
    writer.uint32(partition).bool(cursor !== undefined);
    if (cursor) Cursor.encode(cursor, writer.fork()).join();
  }
  return writePlace(id, writer.finish());
}

function resume(queue: QueueEntry, readers: readonly PartitionReader[], place: string): void {
  const given = readPlace(place);
  if (given && given.owner !== queue.id) {
    throw new DeadheatError(
      'RESYNC',
      `This id is for another queue, or for an earlier one named ${queue.name}. Read from the start.`,
    );
  }
  try {
    const bytes = new BinaryReader(given!.place);
    for (const reader of readers) {
      if (bytes.uint32() !== reader.partition) throw new RangeError();
      if (bytes.bool()) reader.cursor = Cursor.decode(bytes.bytes());
    }
    if (bytes.pos !== bytes.len) throw new RangeError();
  } catch {
    const remedy = 'Pass the id of an event, unchanged, and ask for the same partitions as then.';
    throw new DeadheatError('INVALID_ARGUMENT', `This is not a place in queue ${queue.name}. ${remedy}`);
  }
}
