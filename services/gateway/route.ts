import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from 'fastify';
import { z } from 'zod';
import type { Cluster } from '../../packages/client/cluster.js';
import type { Producer } from '../../packages/client/producer.js';
import type { ServiceCaller } from '../../packages/client/service-caller.js';
import type { Status } from '../../packages/client/status.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import type { Node } from '../shared/node.js';

export interface HttpSurroundings {
  readonly node: Node;
  readonly cluster: Cluster;
  readonly producer: Producer;
  readonly services: ServiceCaller;
  status(): Promise<Status>;
}

const PARTS = ['params', 'querystring', 'headers', 'body'] as const;
type Schemas = Partial<Record<(typeof PARTS)[number], z.ZodType>>;
type Parsed<S extends Schemas> = { [Part in keyof S]: z.output<S[Part]> };

interface Route<S extends Schemas> {
  readonly method: HTTPMethods;
  readonly url: string;
  readonly summary: string;
  readonly takes?: S;
  /** By status. */
  readonly gives: Record<number, string>;
  /** Needs no token. */
  readonly open?: boolean;
  handle(input: Parsed<S>, reply: FastifyReply): Promise<unknown>;
}

/** Digits only, since `Number` would also take an empty string, `1e3` and `0x10`. */
export const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, 'expected a whole number')
  .transform(Number);

/** One declaration checks a route's input, types it and documents it. */
export function addRoute<S extends Schemas>(app: FastifyInstance, route: Route<S>): void {
  const { method, url, summary, gives, open = false } = route;
  const schemas = Object.entries<z.ZodType>(route.takes ?? {});
  const documented = {
    summary,
    ...Object.fromEntries(
      schemas.map(([part, schema]) => [part, z.toJSONSchema(schema, { io: 'input', target: 'openapi-3.0' })]),
    ),
    response: Object.fromEntries(Object.entries(gives).map(([status, description]) => [status, { description }])),
    ...(open && { security: [] }),
  };
  const parse = (request: FastifyRequest): Parsed<S> =>
    Object.fromEntries(schemas.map(([part, schema]) => [part, parsed(part, schema, request)])) as Parsed<S>;
  app.route({
    method,
    url,
    config: { open, swaggerTransform: () => ({ schema: documented, url }) },
    handler: (request, reply) => route.handle(parse(request), reply),
  });
}

function parsed(part: string, schema: z.ZodType, request: FastifyRequest): unknown {
  const result = schema.safeParse(request[part === 'querystring' ? 'query' : (part as 'body')]);
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, 3).map(({ path, message }) => `${[part, ...path].join('.')}: ${message}`);
  throw new DeadheatError('INVALID_ARGUMENT', `${issues.join('; ')}. See /openapi.json.`);
}
