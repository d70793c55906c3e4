import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { resetRequest } from '../../packages/client/reset-request.js';
import type {
  RecoverResponse,
  RedriveResponse,
  ResetResponse,
  SkipResponse,
} from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { addRoute, type HttpSurroundings } from './route.js';
import { Culprit, requestKey as headers, Place, ofDeployment as params, Timer } from './schemas.js';

const shard = z.int().min(0).optional().describe('All of them by default.');
const confirm = z.boolean().default(false).describe('Without it nothing is done, and the refusal says what would be.');
const applied = z.boolean().describe('False if a shard is not running. It does this before it handles another record.');
const UNCONFIRMED = 'It is not confirmed. The detail says what it would do';

const Skipped = z.object({
  skipped: z.array(Culprit),
  timers: z.array(Timer.extend({ shard: z.int() })),
  applied,
}) satisfies z.ZodType<SkipResponse>;
const Reset = z.object({
  moves: z.array(z.object({ queue: z.string(), partition: z.int(), from: z.int(), to: z.int() })),
  stateCleared: z.boolean(),
  applied,
}) satisfies z.ZodType<ResetResponse>;
const Redriven = z.object({ records: z.int(), applied }) satisfies z.ZodType<RedriveResponse>;
const Finding = z.object({
  shard: z.int(),
  kind: z.string().describe('input-lost, input-cleaned, output-lost, replay or restart.'),
  queue: z.string().optional(),
  partition: z.int().optional(),
  from: z.int().optional().describe('The first offset that is concerned, if that is known.'),
  to: z.int().optional().describe('The offset after the last, if that is known.'),
  batches: z.int().optional().describe('Of an output. Each holds what one step emitted.'),
  message: z.string(),
});
const Recovered = z.object({ findings: z.array(Finding), applied }) satisfies z.ZodType<RecoverResponse>;

export function addOrderRoutes(app: FastifyInstance, { grid }: HttpSurroundings): void {
  addRoute(app, {
    method: 'POST',
    url: '/v1/deployments/:name/skip',
    id: 'skip',
    summary: 'Pass over the record or timer that blocks each shard',
    takes: { params, headers, body: z.strictObject({ shard }).optional() },
    gives: { 200: Skipped, 409: 'Nothing blocks it' },
    handle: ({ params, headers, body }) =>
      grid.skip({ ...params, ...body, requestId: headers['idempotency-key'] ?? '' }),
  });

  addRoute(app, {
    method: 'POST',
    url: '/v1/deployments/:name/reset',
    id: 'reset',
    summary: 'Move a handler, sink or effect to another place in its inputs',
    takes: {
      params,
      headers,
      body: z.strictObject({
        to: Place,
        shard,
        queue: z.string().min(1).optional().describe('One of its inputs. All of them by default.'),
        state: z.enum(['keep', 'clear']).optional().describe('Needed to rewind a handler.'),
        confirm,
      }),
    },
    gives: { 200: Reset, 409: UNCONFIRMED },
    handle: ({ params, headers, body }) =>
      grid.reset(resetRequest(params.name, body, headers['idempotency-key'] ?? '')),
  });

  addRoute(app, {
    method: 'POST',
    url: '/v1/deployments/:name/redrive',
    id: 'redrive',
    summary: 'Handle its dead letters again',
    takes: { params, headers, body: z.strictObject({ confirm }).prefault({}) },
    gives: { 200: Redriven, 409: UNCONFIRMED },
    handle: ({ params, headers, body }) =>
      grid.redrive({ ...params, ...body, requestId: headers['idempotency-key'] ?? '' }),
  });

  const preview = z.boolean().default(false).describe('Gives all the findings, and changes nothing.');
  addRoute(app, {
    method: 'POST',
    url: '/v1/deployments/:name/recover',
    id: 'recover',
    summary: 'Go on after a store has gone back in time',
    takes: { params, headers, body: z.strictObject({ confirm, preview }).prefault({}) },
    gives: { 200: Recovered, 409: UNCONFIRMED },
    handle: ({ params, headers, body }) =>
      grid.recover({ ...params, ...body, requestId: headers['idempotency-key'] ?? '' }),
  });
}
