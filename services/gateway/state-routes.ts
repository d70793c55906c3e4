import { isUtf8 } from 'node:buffer';
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { storedToJson } from '../../packages/client/json-form.js';
import { getRegister, swapRegister, watchRegister } from '../../packages/client/named-registers.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { writeJson } from '../../packages/protocol/json-write.js';
import { codecs } from '../../packages/sdk/codec.js';
import { addRoute, type HttpSurroundings } from './route.js';
import { idempotencyKey } from './schemas.js';
import { EVENTS_MEDIA, eventStream, sendEvents } from './server-events.js';

const params = z.object({ key: z.string() });
const swapped = z.object({ version: z.int() });
const conditions = idempotencyKey.extend({
  'if-match': z
    .string()
    .regex(/^(W\/)?"?\d{1,15}"?$/, 'expected an ETag from an earlier response')
    .optional(),
  'if-none-match': z.literal('*').optional().describe('Creates the register.'),
});

export function addStateRoutes(app: FastifyInstance, { cluster: { logs } }: HttpSurroundings): void {
  addRoute(app, {
    method: 'GET',
    url: '/v1/state/:key',
    id: 'getRegister',
    summary: "Read a register's value",
    takes: { params },
    gives: { 200: z.unknown().describe('The value, with its version as the ETag'), 404: 'It was never written' },
    async handle({ params: { key } }, reply) {
      const { version, value } = await getRegister(logs, { key, withEntries: false });
      if (!value)
        throw new DeadheatError(
          'NOT_FOUND',
          'This register was never written. Create it with PUT and If-None-Match: *.',
        );
      const type = isJson(value) ? 'application/json; charset=utf-8' : 'application/octet-stream';
      return reply
        .headers({ etag: `"${version}"`, 'x-content-type-options': 'nosniff' })
        .type(type)
        .send(value);
    },
  });

  addRoute(app, {
    method: 'PUT',
    url: '/v1/state/:key',
    id: 'compareAndSwap',
    summary: "Replace a register's value, if it is at the given version",
    takes: { params, headers: conditions, body: z.unknown() },
    gives: {
      200: swapped.describe('Swapped'),
      201: swapped.describe('Created'),
      412: 'Stale. The ETag is the current version',
      428: 'No condition was given',
    },
    async handle({ params: { key }, headers, body }, reply) {
      const { 'if-match': etag, 'if-none-match': create, 'idempotency-key': idempotencyKey = '' } = headers;
      if (!etag === !create) {
        throw new DeadheatError(
          'VERSION_NEEDED',
          'Send either If-Match with the ETag that you read, or If-None-Match: * to create.',
        );
      }
      const expectedVersion = etag ? Number(etag.replace(/\D/g, '')) : 0;
      const value = Buffer.from(writeJson(body, 'The body'));
      const { swapped, version } = await swapRegister(logs, {
        key,
        expectedVersion,
        value,
        entries: [],
        idempotencyKey,
      });
      reply.header('etag', `"${version}"`);
      if (!swapped)
        throw new DeadheatError(
          'STALE_VERSION',
          `The register is at version ${version}, not ${expectedVersion}. Read it again.`,
        );
      return reply.code(create ? 201 : 200).send({ version });
    },
  });

  addRoute(app, {
    method: 'GET',
    url: '/v1/state/:key/events',
    id: 'watchRegister',
    summary: "Follow a register's value",
    takes: { params },
    media: EVENTS_MEDIA,
    gives: {
      200: eventStream('`value`: { version, value }, now and after each swap. A slow reader skips to the latest.'),
    },
    handle: ({ params: { key } }, reply) =>
      sendEvents(reply, async function* (lifetime) {
        const own = logs.within(lifetime);
        const { version: first } = await getRegister(own, { key, withEntries: false });
        if (first === 0) yield { event: 'value', data: { version: 0 } };
        for await (const { version, value } of watchRegister(own, { key, fromVersion: 0 }, false, () => null))
          yield { event: 'value', data: { version, value: storedToJson(codecs.json, value) } };
      }),
  });
}

/** A gRPC caller may have stored any bytes. */
function isJson(value: Buffer): boolean {
  try {
    JSON.parse(value.toString());
    return isUtf8(value);
  } catch {
    return false;
  }
}
