import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { TableReader } from '../../packages/api/table-reader.js';
import type { KeyPage, PageOptions } from '../../packages/client/key-pager.js';
import { StateReader } from '../../packages/client/state-reader.js';
import { Turnstile } from '../../packages/log/turnstile.js';
import { addRoute, type HttpSurroundings, wholeNumber } from './route.js';
import { ofDeployment, ofQueue } from './schemas.js';

const querystring = z
  .strictObject({
    key: z.string().optional().describe('Gives only this key, or no entry if it has none.'),
    prefix: z.string().optional().describe('Gives only the keys that begin with it.'),
    cursor: z.string().optional().describe('From the page before.'),
    limit: wholeNumber.optional().describe('100 by default, and 10,000 at most.'),
  })
  .refine(
    ({ key, prefix, cursor }) => key === undefined || (prefix ?? cursor) === undefined,
    'give either `key`, or `prefix` and `cursor`',
  );

const TableEntry = z.object({ key: z.string(), value: z.unknown() }).meta({ id: 'TableEntry' });
const StateEntry = z
  .object({
    shard: z.int(),
    key: z.string().nullable().describe("Null for the state that a shard's keyless records share."),
    state: z.unknown().optional(),
    version: z.int().optional().describe('The stateVersion that stored it, if above 0.'),
    maps: z
      .record(z.string(), z.array(z.array(z.unknown())))
      .optional()
      .describe("Each map's [key, value] pairs, in order."),
    timers: z.array(z.object({ name: z.string(), at: z.number(), time: z.enum(['processing', 'event']) })).optional(),
  })
  .meta({ id: 'StateEntry' });

function pageOf(entry: z.ZodType): z.ZodType {
  return z
    .object({ entries: z.array(entry), cursor: z.string().optional().describe('Absent from the last page.') })
    .describe('A page, in the order of the keys');
}

interface KeyReader {
  ofKey(name: string, key: string): Promise<object | undefined>;
  page(name: string, options: PageOptions): Promise<KeyPage<object>>;
}

/** A pass over a log holds a few pages, and one for a page of keys also what it reads ahead. */
const [lookUps, listings] = [new Turnstile(8), new Turnstile(2)];

async function read(
  reader: KeyReader,
  name: string,
  { key, ...options }: z.output<typeof querystring>,
): Promise<KeyPage<object>> {
  if (key === undefined) return listings.pass(() => reader.page(name, options));
  const entry = await lookUps.pass(() => reader.ofKey(name, key));
  return { entries: entry ? [entry] : [] };
}

export function addKeyRoutes(app: FastifyInstance, { cluster, askReplicas }: HttpSurroundings): void {
  const [tables, states] = [new TableReader(cluster), new StateReader(cluster, askReplicas)];
  addRoute(app, {
    method: 'GET',
    url: '/v1/queues/:queue/table',
    id: 'getTable',
    summary: "The last value of a queue's keys",
    takes: { params: ofQueue, querystring },
    gives: { 200: pageOf(TableEntry) },
    handle: ({ params, querystring }) => read(tables, params.queue, querystring),
  });

  addRoute(app, {
    method: 'GET',
    url: '/v1/deployments/:name/state',
    id: 'getHandlerState',
    summary: "A handler's committed state",
    takes: { params: ofDeployment, querystring },
    gives: { 200: pageOf(StateEntry) },
    handle: ({ params, querystring }) => read(states, params.name, querystring),
  });

  addRoute(app, {
    method: 'GET',
    url: '/v1/deployments/:name/state/:key',
    id: 'getKeyState',
    summary: "One key's committed state, without its maps and timers",
    takes: { params: ofDeployment.extend({ key: z.string() }) },
    gives: { 200: z.object({ state: z.unknown().optional().describe('Absent if the key has none.') }) },
    handle: async ({ params: { name, key } }) => ({ state: await states.stateOf(name, key) }),
  });
}
