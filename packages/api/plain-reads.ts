import type { QueueEntry } from '../client/catalog-entries.js';
import { FOLLOW_WAIT_MS, type Logs } from '../client/logs.js';
import { cursorIn, logOfPartition, PartitionReader } from '../client/partition-reader.js';
import { resumingAt } from '../client/start-offset.js';
import { DeadheatError, hasCode } from '../protocol/errors.js';
import { Cursor } from '../protocol/generated/deadheat/v1/log.js';
import type { GetRecordsRequest, GetRecordsResponse, StoredRecord } from '../protocol/generated/deadheat/v1/queue.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';

const DEFAULT_LIMIT = 100;
/** With one more record of the largest size, this fits the 4 MB that gRPC clients take by default. */
const RESPONSE_BYTES_TARGET = 2 * 1_048_576;
const RECORD_OVERHEAD_BYTES = 48;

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
  for await (const response of responses(logs, queue, request, waitMs)) {
    if (response.records.length > 0 || waitMs() <= 1) return response;
  }
  throw new DeadheatError('INTERNAL', 'A read ended without a response.');
}

export async function* subscribe(
  logs: Logs,
  queue: QueueEntry,
  request: GetRecordsRequest,
): AsyncGenerator<GetRecordsResponse> {
  for await (const response of responses(logs.within(logs.lifetime, Infinity), queue, request, () => FOLLOW_WAIT_MS)) {
    if (response.records.length > 0) yield response;
  }
}

/** Gives a response whenever one is full, and whenever it reaches the end. */
async function* responses(
  logs: Logs,
  queue: QueueEntry,
  request: PlainRead,
  waitMs: () => number,
): AsyncGenerator<GetRecordsResponse> {
  const { partition, browse } = request;
  const limit = request.limit || DEFAULT_LIMIT;
  if (limit > LIMITS.pageRecords)
    throw new DeadheatError('INVALID_ARGUMENT', `A read gives at most ${LIMITS.pageRecords} records. Lower the limit.`);
  const reader = new PartitionReader(
    queue,
    partition,
    browse ? await nearest(logs, queue, request) : startOf(queue, request),
  );
  let [records, bytes]: [StoredRecord[], number] = [[], 0];
  const respond = (cursor: Cursor, end: number): GetRecordsResponse => {
    const response = {
      records,
      next: cursor.offset,
      end,
      cursor: `${reader.log.id}~${Buffer.from(Cursor.encode(cursor).finish()).toString('base64url')}`,
    };
    if (!browse) remember(reader.log.id, cursor);
    [records, bytes] = [[], 0];
    return response;
  };
  for (;;) {
    const page = await reader.read(logs, { waitMs: records.length > 0 ? 0 : waitMs(), bytesMax: limit * 256 });
    for (const placed of page.batches) {
      const { frame, batch } = placed;
      for (let index = batch.indexFrom(page.from - frame.offset); index < batch.count; index++) {
        if (records.length === limit || bytes >= RESPONSE_BYTES_TARGET)
          yield respond(cursorIn(placed, index, page.next.compactedSeen), page.end);
        const [key, value, headers] = [
          batch.keyAt(index) ?? undefined,
          batch.valueAt(index) ?? undefined,
          batch.headersAt(index),
        ];
        records.push({
          partition,
          offset: frame.offset + batch.offsetAt(index),
          key,
          value,
          timestamp: batch.timestampAt(index),
          headers,
        });
        bytes +=
          batch.bytesBetween(index, index + 1) + Buffer.byteLength(JSON.stringify(headers)) + RECORD_OVERHEAD_BYTES;
      }
    }
    if (records.length === limit || page.next.offset >= page.end) yield respond(page.next, page.end);
  }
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
  const [log, encoded] = cursor.split('~');
  if (encoded !== undefined && log !== logOfPartition(queue, partition).id) {
    throw new DeadheatError(
      'RESYNC',
      `This cursor is for another partition, or for an earlier queue named ${queue.name}. Read from the start.`,
    );
  }
  try {
    return Cursor.decode(Buffer.from(encoded!, 'base64url'));
  } catch {
    throw new DeadheatError('INVALID_ARGUMENT', 'This is not a cursor. Pass one from an earlier response, unchanged.');
  }
}
