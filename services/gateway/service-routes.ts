import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { methodCaller } from '../../packages/client/service-proxy.js';
import type { Duration } from '../../packages/protocol/duration.js';
import { addRoute, type HttpSurroundings } from './route.js';

export function addServiceRoutes(app: FastifyInstance, { services }: HttpSurroundings): void {
  addRoute(app, {
    method: 'POST',
    url: '/v1/services/:service/:method',
    summary: "Call a service's method",
    takes: {
      params: z.object({ service: z.string(), method: z.string() }),
      querystring: z.strictObject({
        timeout: z.string().optional().describe('30s by default.'),
        sticky: z.string().optional().describe('Calls with the same key go to the same instance.'),
        idempotent: z.enum(['true', 'false']).optional().describe('Lets it be sent again if its instance dies.'),
      }),
      body: z.array(z.unknown()).optional().describe('The arguments.'),
    },
    gives: { 200: '{ result }' },
    async handle({ params, querystring: { timeout, sticky, idempotent }, body = [] }) {
      const options = { timeout: timeout as Duration | undefined, sticky, idempotent: idempotent === 'true' };
      return {
        result: await methodCaller((request) => services.call(request), params.service, options)(params.method, body),
      };
    },
  });
}
