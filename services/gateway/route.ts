import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from 'fastify';
import { z } from 'zod';
import type { Cluster } from '../../packages/client/cluster.js';
import type { Producer } from '../../packages/client/producer.js';
import type { ServiceCaller } from '../../packages/client/service-caller.js';
import type { AskReplicas } from '../../packages/client/state-reader.js';
import type { Status } from '../../packages/client/status.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import type { Lifetime } from '../../packages/protocol/lifetime.js';
import { asGuest, type Fields, visitOf } from '../../packages/runtime/auth.js';
import type { Node } from '../shared/node.js';
import type { GridOperations } from './grid-service.js';
import type { OpenApi, Operation, Schemas } from './openapi.js';

export interface HttpSurroundings {
  readonly node: Node;
  readonly cluster: Cluster;
  readonly producer: Producer;
  readonly services: ServiceCaller;
  readonly grid: GridOperations;
  readonly askReplicas: AskReplicas;
  status(): Promise<Status>;
}

declare module 'fastify' {
  interface FastifyInstance {
    readonly openApi: OpenApi;
    /** Ends when the gateway starts to drain. */
    readonly serving: Lifetime;
  }
}

type Parsed<S extends Schemas> = { [Part in keyof S]: z.output<S[Part]> };

interface Route<S extends Schemas> extends Operation<S> {
  readonly method: HTTPMethods;
  readonly url: string;
  handle(input: Parsed<S>, reply: FastifyReply): Promise<unknown>;
}

/** Digits only, since `Number` would also take an empty string, `1e3` and `0x10`. */
export const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, 'expected a whole number')
  .transform(Number);

export function flag(description: string): z.ZodType<boolean, string | undefined> {
  return z
    .enum(['true', 'false'])
    .default('false')
    .transform((given) => given === 'true')
    .describe(description);
}

/** One declaration checks a route's input, types it and documents it. */
export function addRoute<S extends Schemas>(app: FastifyInstance, route: Route<S>): void {
  const { method, url, open = false } = route;
  const schemas = Object.entries<z.ZodType>(route.takes ?? {});
  const parse = (request: FastifyRequest): Parsed<S> =>
    Object.fromEntries(schemas.map(([part, schema]) => [part, parsed(part, schema, request)])) as Parsed<S>;
  app.openApi.add(route);
  const call = `${method} ${url}`;
  const handler = (request: FastifyRequest, reply: FastifyReply): Promise<unknown> => {
    const [{ guest }, input] = [request, parse(request)];
    if (!guest) return route.handle(input, reply);
    return asGuest(guest, call, fieldsOf(input), () => route.handle(input, reply));
  };
  app.route({ method, url, config: { open, call }, handler });
}

/** Only from the parts that the route declares, or a name in a stray query could stand in for the one in the body. */
function fieldsOf(input: object): Fields {
  const { params, querystring, body } = input as Record<string, Record<string, unknown> | undefined>;
  return (name) => params?.[name] ?? querystring?.[name] ?? body?.[name];
}

/** Ends when the caller has its answer or goes away, the gateway starts to drain, or the token is revoked. */
export function lifetimeOf({ raw, server, request }: FastifyReply): Lifetime {
  const lifetime = visitOf(request.guest, server.serving);
  if (raw.destroyed) lifetime.end();
  else raw.once('close', () => lifetime.end());
  return lifetime;
}

function parsed(part: string, schema: z.ZodType, request: FastifyRequest): unknown {
  const result = schema.safeParse(request[part === 'querystring' ? 'query' : (part as 'body')]);
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, 3).map(({ path, message }) => `${[part, ...path].join('.')}: ${message}`);
  throw new DeadheatError('INVALID_ARGUMENT', `${issues.join('; ')}. See /openapi.json.`);
}
