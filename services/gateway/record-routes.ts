import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { getRecords } from '../../packages/api/plain-reads.js';
import { followQueue } from '../../packages/api/queue-feed.js';
import { encodeEach, encodeRecord } from '../../packages/client/encode-record.js';
import { recordToJson, storedToJson, valueFromJson } from '../../packages/client/json-form.js';
import { pushAt } from '../../packages/client/push-at.js';
import { formatOf, type QueueFormat } from '../../packages/client/queue-format.js';
import { offsetOf } from '../../packages/client/start-offset.js';
import type { PackedRecord } from '../../packages/protocol/batch-builder.js';
import { toMs } from '../../packages/protocol/duration.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { validTraceparent } from '../../packages/protocol/trace-context.js';
import type { NewRecord } from '../../packages/sdk/queue.js';
import { Problem, refuse } from './problem.js';
import { addRoute, flag, type HttpSurroundings, lifetimeOf, wholeNumber } from './route.js';
import { idempotencyKey, ofQueue, StoredRecord } from './schemas.js';
import { EVENTS_MEDIA, eventStream, sendEvents } from './server-events.js';

const record = z
  .strictObject({
    key: z.string().nullish(),
    value: z.unknown().describe('Null is a tombstone. Text is a string, and bytes are base64.'),
    timestamp: z.number().nullish().describe('Epoch milliseconds. The time of arrival by default.'),
    // Checked when it is encoded, since a copy would lose a header named `__proto__`.
    headers: z
      .unknown()
      .optional()
      .meta({ type: 'object', additionalProperties: { type: 'string' } }),
  })
  .meta({ id: 'NewRecord' });
const body = z.strictObject({ records: z.array(record) });
const partition = ofQueue.extend({ partition: wholeNumber });
const headers = idempotencyKey.extend({
  traceparent: z
    .string()
    .optional()
    .transform(validTraceparent)
    .describe('A W3C trace context, which the records carry.'),
});
const start = z
  .union([z.enum(['earliest', 'latest']), wholeNumber], { error: 'expected earliest, latest or an offset' })
  .optional()
  .describe('`earliest` (the default), `latest` or an offset.');
const Stored = z.object({ stored: z.boolean(), end: z.int() });
const Page = z.object({
  records: z.array(StoredRecord),
  next: z.int().describe('The offset to read from next.'),
  end: z.int(),
  cursor: z.string(),
});

export function addRecordRoutes(app: FastifyInstance, { cluster, producer }: HttpSurroundings): void {
  const packAll = (format: QueueFormat, records: z.output<typeof record>[]): PackedRecord[] => {
    const now = cluster.world.now();
    return encodeEach(format, records, (one) =>
      encodeRecord(format, { ...one, value: valueFromJson(format, one.value) } as NewRecord, now),
    );
  };

  addRoute(app, {
    method: 'POST',
    url: '/v1/queues/:queue/records',
    id: 'append',
    summary: 'Append records',
    takes: { params: ofQueue, headers, body },
    gives: {
      200: z
        .object({ positions: z.array(z.object({ partition: z.int(), offset: z.int() })) })
        .describe('They are durable'),
    },
    async handle({ params, headers, body }) {
      const format = formatOf(await cluster.queue(params.queue));
      const records = packAll(format, body.records);
      return { positions: await producer.append(format, records, headers['idempotency-key'], headers.traceparent) };
    },
  });

  addRoute(app, {
    method: 'PUT',
    url: '/v1/queues/:queue/partitions/:partition/records/:offset',
    id: 'pushAt',
    summary: "Store records only if the offset is the partition's end",
    takes: { params: partition.extend({ offset: wholeNumber }), headers, body },
    gives: {
      200: Stored.describe('They are durable'),
      409: Problem.extend(Stored.shape).describe('Another write has the offset'),
    },
    async handle({ params, headers, body }, reply) {
      const format = formatOf(await cluster.queue(params.queue));
      const pushed = await pushAt(
        cluster.logs,
        format,
        params,
        packAll(format, body.records),
        headers['idempotency-key'],
        headers.traceparent,
      );
      if (pushed.stored) return pushed;
      const message = `Another write has offset ${params.offset}. The partition now ends at ${pushed.end}.`;
      return refuse(new DeadheatError('OFFSET_TAKEN', message), reply, pushed);
    },
  });

  addRoute(app, {
    method: 'GET',
    url: '/v1/queues/:queue/partitions/:partition/records',
    id: 'getRecords',
    summary: "Read a partition's records",
    takes: {
      params: partition,
      querystring: z.strictObject({
        from: start,
        cursor: z.string().optional().describe('From an earlier response, in place of `from`.'),
        limit: wholeNumber.optional().describe('100 by default.'),
        wait: z.string().optional().describe('How long to wait for a first record, such as 1s.'),
        browse: flag('Brings `from` into range, and never asks for a RESYNC.'),
      }),
    },
    gives: { 200: Page },
    async handle({ params, querystring: { from, cursor = '', limit, wait = '0s', browse } }, reply) {
      if (limit === 0) throw new DeadheatError('INVALID_ARGUMENT', 'The limit must be 1 or more.');
      const { entry, codec } = formatOf(await cluster.queue(params.queue));
      const offset = await offsetOf(cluster.logs, entry, params.partition, from ?? 'earliest');
      const request = { ...params, from: offset, cursor, browse, limit: limit ?? 0, waitMs: toMs(wait, 'wait') };
      const page = await getRecords(cluster.logs, entry, request, lifetimeOf(reply), app.serving);
      const records = page.records.map(({ key = null, value, ...rest }) =>
        recordToJson({ ...rest, key, value: value ? storedToJson(codec, value) : null }),
      );
      return { ...page, records };
    },
  });

  addRoute(app, {
    method: 'GET',
    url: '/v1/queues/:queue/events',
    id: 'followQueue',
    summary: 'Follow a queue',
    takes: {
      params: ofQueue,
      querystring: z
        .strictObject({
          partition: wholeNumber.optional().describe('All of them by default.'),
          from: start,
          since: wholeNumber.optional().describe('Starts at the first record as new as this, in epoch milliseconds.'),
          follow: z.enum(['true', 'false']).default('true').describe("`false` stops at the queue's present end."),
        })
        .refine(({ from, since }) => from === undefined || since === undefined, 'give either `from` or `since`'),
      headers: z.object({ 'last-event-id': z.string().optional().describe('Carries on after that event.') }),
    },
    media: EVENTS_MEDIA,
    gives: { 200: eventStream('`records`: an array of records. `end`: the last event, with `follow=false`.') },
    handle: ({ params, querystring: { partition, from, since, follow }, headers }, reply) =>
      sendEvents(reply, async function* (lifetime) {
        const feed = followQueue(cluster.logs.within(lifetime), formatOf(await cluster.queue(params.queue)), {
          partition,
          from: since === undefined ? from : { timestamp: since },
          follow: follow === 'true',
          after: headers['last-event-id'],
        });
        for await (const { records, place } of feed)
          yield { event: 'records', id: place, data: records.map(recordToJson) };
        yield { event: 'end', data: {} };
      }),
  });
}
