import type { QueueEntry } from '../client/catalog-entries.js';
import { FOLLOW_WAIT_MS, type Logs } from '../client/logs.js';
import { logOfPartition, type OpenedPage, PartitionReader } from '../client/partition-reader.js';
import { resumingAt } from '../client/start-offset.js';
import { DeadheatError, hasCode } from '../protocol/errors.js';
import { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import type { GetRecordsRequest, GetRecordsResponse, StoredRecord } from '../protocol/generated/deadheat/v1/queue.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';
import { portionBytes } from '../runtime/capacity.js';
import { shareOfLoop } from './loop-share.js';
import { readPlace, writePlace } from './place-text.js';
import { firstOf, PortionReader, type PortionSize, portionSize, rangeIn, recordBytesAt } from './portion-reader.js';
import { PAGE_BYTES, sharedPages } from './shared-pages.js';

const DEFAULT_LIMIT = 100;
/** With one more record of the largest size, this fits the 4 MB that gRPC clients take by default. */
const RESPONSE_BYTES_TARGET = 2 * 1_048_576;

const BUSY_RESPONSE_SIZE = { records: 1_000, bytes: 131_072 };

const GIVEN_OUT_MAX = 10_000;

/**
 * What this process has lately given out as `next`, by log and offset. It lets a caller page through a compacted queue by
 * offset alone, which could otherwise not be told from one that resumes after missing a tombstone.
 */
const givenOut = new Map<string, Cursor>();

function remember(log: string, { offset, compactedSeen }: Cursor): void {
  const key = `${log} ${offset}`;
  // Of two callers that were given the same offset, the one with the older view decides.
  const seen = Math.min(compactedSeen ?? 0, givenOut.get(key)?.compactedSeen ?? Infinity);
  givenOut.set(key, { offset, compactedSeen: seen });
  if (givenOut.size > GIVEN_OUT_MAX) givenOut.delete(givenOut.keys().next().value!);
}

export interface PlainRead extends GetRecordsRequest {
  /** For a person who looks around: `from` is brought into range, and a missed tombstone is no matter. */
  readonly browse?: boolean;
}

/** A service that is stopping cuts the wait short, and still answers. */
export async function getRecords(
  logs: Logs,
  queue: QueueEntry,
  request: PlainRead,
  call: Lifetime,
  serving: Lifetime,
): Promise<GetRecordsResponse> {
  try {
    return await firstRecords(logs.within(call), queue, request);
  } catch (error) {
    if (!serving.ended || !hasCode(error, 'CANCELLED')) throw error;
    return firstRecords(logs, queue, { ...request, waitMs: 0 });
  }
}

/** The first response that has records, or an empty one when the wait is over. */
async function firstRecords(logs: Logs, queue: QueueEntry, request: PlainRead): Promise<GetRecordsResponse> {
  if (request.waitMs > LIMITS.waitMs)
    throw new DeadheatError('INVALID_ARGUMENT', `A read waits at most ${LIMITS.waitMs} ms.`);
  const deadline = logs.world.elapsed() + request.waitMs;
  const waitMs = (): number => Math.max(0, Math.round(deadline - logs.world.elapsed()));
  const reader = new PartitionReader(queue, request.partition, await openingOf(logs, queue, request));
  const records: StoredRecord[] = [];
  const room = { records: request.limit || DEFAULT_LIMIT, bytes: RESPONSE_BYTES_TARGET };
  for (;;) {
    // In a callback, so that no page is kept while the next is awaited.
    const { next, end } = await nextPage(logs, reader, records.length > 0 ? 0 : waitMs(), room.records).then((page) => {
      const portion = firstOf(page, room);
      const before = records.length;
      room.bytes -= copyRecords(portion, request.partition, records);
      room.records -= records.length - before;
      return { next: portion.next, end: portion.end };
    });
    // A busy process doesn't wait for a second page while it holds much of a first.
    const full = room.records <= 0 || RESPONSE_BYTES_TARGET - room.bytes >= portionBytes(RESPONSE_BYTES_TARGET, 1);
    if (full || (next.offset >= end && (records.length > 0 || waitMs() <= 1)))
      return responseOf(reader, request, records, next, end);
  }
}

/** In a busy process, it takes its turn with the subscribers, and shares their pages. */
async function nextPage(logs: Logs, reader: PartitionReader, waitMs: number, records: number): Promise<OpenedPage> {
  if (portionSize().bytes < PAGE_BYTES) {
    const page = firstOf(await sharedPages.fresh(logs, reader), BUSY_RESPONSE_SIZE);
    await shareOfLoop();
    reader.cursor = page.next;
    if (page.next.offset > page.from || waitMs === 0) return page;
  }
  return reader.read(logs, { waitMs, bytesMax: portionBytes(records * 256, 1) });
}

export async function* subscribe(
  logs: Logs,
  queue: QueueEntry,
  request: GetRecordsRequest,
): AsyncGenerator<GetRecordsResponse> {
  const patient = logs.within(logs.lifetime, Infinity);
  const reader = new PortionReader(queue, request.partition, await openingOf(patient, queue, request));
  const sizeNow = (): PortionSize => {
    const { records, bytes } = portionSize();
    return { records: Math.min(request.limit || DEFAULT_LIMIT, records), bytes };
  };
  // In a function of its own, since a suspended generator would keep the page alive.
  const nextResponse = async (): Promise<GetRecordsResponse> => {
    const portion = await reader.read(patient, { waitMs: FOLLOW_WAIT_MS }, sizeNow);
    const records: StoredRecord[] = [];
    copyRecords(portion, request.partition, records);
    return responseOf(reader, request, records, portion.next, portion.end);
  };
  for (;;) {
    const response = await nextResponse();
    if (response.records.length > 0) yield response;
  }
}

async function openingOf(logs: Logs, queue: QueueEntry, request: PlainRead): Promise<Cursor | undefined> {
  if (request.limit > LIMITS.pageRecords)
    throw new DeadheatError('INVALID_ARGUMENT', `A read gives at most ${LIMITS.pageRecords} records. Lower the limit.`);
  return request.browse ? nearest(logs, queue, request) : startOf(queue, request);
}

/** Gives their size. */
function copyRecords(portion: OpenedPage, partition: number, into: StoredRecord[]): number {
  let bytes = 0;
  for (const placed of portion.batches) {
    const { frame, batch } = placed;
    for (let [index, stop] = rangeIn(portion, placed); index < stop; index++) {
      const value = batch.valueAt(index);
      into.push({
        partition,
        offset: frame.offset + batch.offsetAt(index),
        key: batch.keyAt(index) ?? undefined,
        // A view would keep its whole batch in memory for as long as the caller stalls.
        value: value ? Buffer.from(value) : undefined,
        timestamp: batch.timestampAt(index),
        headers: batch.headersAt(index),
      });
      bytes += recordBytesAt(batch, index);
    }
  }
  return bytes;
}

function responseOf(
  { log }: PartitionReader,
  { browse }: PlainRead,
  records: StoredRecord[],
  next: Cursor,
  end: number,
): GetRecordsResponse {
  if (!browse) remember(log.id, next);
  return { records, next: next.offset, end, cursor: writePlace(log.id, Cursor.encode(next).finish()) };
}

async function nearest(logs: Logs, queue: QueueEntry, request: GetRecordsRequest): Promise<Cursor | undefined> {
  const { offset = 0 } = startOf(queue, request) ?? {};
  const { start, end } = await logs.call(logOfPartition(queue, request.partition), 'describe', {});
  return offset > start ? { offset: Math.min(offset, end) } : undefined;
}

function startOf(queue: QueueEntry, { partition, from, cursor }: GetRecordsRequest): Cursor | undefined {
  if (cursor === '')
    return from === undefined
      ? undefined
      : (givenOut.get(`${logOfPartition(queue, partition).id} ${from}`) ?? resumingAt(from));
  if (from !== undefined)
    throw new DeadheatError('INVALID_ARGUMENT', 'Give either an offset or a cursor to read from.');
  const given = readPlace(cursor);
  if (given && given.owner !== logOfPartition(queue, partition).id) {
    throw new DeadheatError(
      'RESYNC',
      `This cursor is for another partition, or for an earlier queue named ${queue.name}. Read from the start.`,
    );
  }
  try {
    return Cursor.decode(given!.place);
  } catch {
    throw new DeadheatError('INVALID_ARGUMENT', 'This is not a cursor. Pass one from an earlier response, unchanged.');
  }
}
