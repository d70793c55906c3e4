import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { getRecords } from '../../packages/api/plain-reads.js';
import { encodeEach, encodeRecord } from '../../packages/client/encode-record.js';
import { recordToJson, valueFromJson } from '../../packages/client/json-form.js';
import { pushAt } from '../../packages/client/push-at.js';
import { formatOf, type QueueFormat } from '../../packages/client/queue-format.js';
import type { PackedRecord } from '../../packages/protocol/batch-builder.js';
import { toMs } from '../../packages/protocol/duration.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { Lifetime } from '../../packages/protocol/lifetime.js';
import type { NewRecord } from '../../packages/sdk/queue.js';
import { addRoute, type HttpSurroundings, wholeNumber } from './route.js';

const record = z.strictObject({
  key: z.string().nullish(),
  value: z.unknown().describe('Null is a tombstone. Text is a string, and bytes are base64.'),
  timestamp: z.number().nullish().describe('Epoch milliseconds. The time of arrival by default.'),
  headers: z.unknown().optional().describe('An object of strings.'),
});
const body = z.strictObject({ records: z.array(record) });
const partition = z.object({ queue: z.string(), partition: wholeNumber });
export const idempotencyKey = z.object({
  'idempotency-key': z.string().min(1).optional().describe('Makes a retry safe for 24 hours.'),
});

export function addQueueRoutes(app: FastifyInstance, { cluster, producer, node }: HttpSurroundings): void {
  const packAll = (format: QueueFormat, records: z.output<typeof record>[]): PackedRecord[] => {
    const now = cluster.world.now();
    return encodeEach(format, records, (one) =>
      encodeRecord(format, { ...one, value: valueFromJson(format, one.value) } as NewRecord, now),
    );
  };

  addRoute(app, {
    method: 'POST',
    url: '/v1/queues/:queue/records',
    summary: 'Append records',
    takes: { params: z.object({ queue: z.string() }), headers: idempotencyKey, body },
    gives: { 200: 'They are durable: { positions: [{ partition, offset }] }' },
    async handle({ params, headers, body }) {
      const format = formatOf(await cluster.queue(params.queue));
      return { positions: await producer.append(format, packAll(format, body.records), headers['idempotency-key']) };
    },
  });

  addRoute(app, {
    method: 'PUT',
    url: '/v1/queues/:queue/partitions/:partition/records/:offset',
    summary: "Store records only if the offset is the partition's end",
    takes: { params: partition.extend({ offset: wholeNumber }), headers: idempotencyKey, body },
    gives: { 200: 'They are durable: { stored, end }', 409: 'Another write has the offset: { code, message, end }' },
    async handle({ params, headers, body }, reply) {
      const format = formatOf(await cluster.queue(params.queue));
      const pushed = await pushAt(
        cluster.logs,
        format,
        params,
        packAll(format, body.records),
        headers['idempotency-key'],
      );
      if (pushed.stored) return pushed;
      const message = `Another write has offset ${params.offset}. The partition now ends at ${pushed.end}.`;
      return reply.code(409).send({ code: 'OFFSET_TAKEN', message, ...pushed });
    },
  });

  addRoute(app, {
    method: 'GET',
    url: '/v1/queues/:queue/partitions/:partition/records',
    summary: "Read a partition's records",
    takes: {
      params: partition,
      querystring: z.strictObject({
        from: wholeNumber.optional().describe("An offset. The partition's start by default."),
        cursor: z.string().optional().describe('From an earlier response, in place of `from`.'),
        limit: wholeNumber.optional().describe('100 by default.'),
        wait: z.string().optional().describe('How long to wait for a first record, such as 1s.'),
      }),
    },
    gives: { 200: '{ records: [{ partition, offset, key, value, timestamp, headers }], next, end, cursor }' },
    async handle({ params, querystring: { from, cursor = '', limit, wait = '0s' } }, reply) {
      if (limit === 0) throw new DeadheatError('INVALID_ARGUMENT', 'The limit must be 1 or more.');
      const { entry, codec } = formatOf(await cluster.queue(params.queue));
      const lifetime = new Lifetime(node.server.serving);
      reply.raw.once('close', () => lifetime.end());
      const request = { ...params, from, cursor, limit: limit ?? 0, waitMs: toMs(wait, 'wait') };
      const page = await getRecords(cluster.logs.within(lifetime), entry, request);
      const records = page.records.map(({ key = null, value, ...rest }) =>
        recordToJson({ ...rest, key, value: value ? codec.decode(value) : null }),
      );
      return { ...page, records };
    },
  });
}
