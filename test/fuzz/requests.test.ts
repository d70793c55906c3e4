// Every route and RPC of a real cluster gets inputs that are nearly right. Afterwards all that it holds must still work.
import type { ServiceError } from '@grpc/grpc-js';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { partitionLogs } from '../../packages/client/catalog-entries.js';
import { openConnection } from '../../packages/client/connection.js';
import { codecs } from '../../packages/client/public.js';
import { ERROR_CODES } from '../../packages/protocol/errors.js';
import { LogServiceService } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { bearer, dial } from '../../packages/runtime/grpc-client.js';
import { all, deploymentStatus, http, upTo } from '../cluster/callers.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { registry } from './descriptors.js';
import { Inputs, type JsonSchema, ROUNDS, SEED } from './inputs.js';

const JOB = `import { defineHandler, defineQueue, defineService } from 'deadheat';
const [input, dead] = [defineQueue('in'), defineQueue('dead')];
export const keep = defineHandler({
  name: 'keep', inputs: [input], deadLetter: dead, state: () => 0, handle: (record, ctx) => void ctx.state++,
});
export const echo = defineService({ name: 'echo', placement: { total: 1 }, start: () => ({ echo: (value) => value }) });`;
const RAW_JOB = `import { codecs, defineHandler, defineQueue } from 'deadheat';
const [input, output] = ['raw', 'copy'].map((name) => defineQueue(name, { codec: codecs.bytes, timestamps: 'any' }));
export const copy = defineHandler({
  name: 'copy', inputs: [input], outputs: [output], state: () => 0,
  handle: (record, ctx) => void (ctx.state++, ctx.emit(output, record.value)),
});`;
const HANG_MS = 20_000;
/** A stream with nothing to say is left after this long. */
const QUIET_MS = 50;

interface Operation {
  parameters: { name: string; in: string; required: boolean; schema: JsonSchema }[];
  requestBody?: { content: Record<string, { schema: JsonSchema }> };
  responses: Record<string, { content?: object }>;
}

let cluster: TestCluster;
let pids: unknown[];
const faults = new Map<string, string>();
const known: Record<string, string[]> = {
  queue: ['in', 'in', 'table', 'bytes', 'spare'],
  name: ['keep', 'keep', 'echo', 'spare', 'in'],
  deployment: ['keep'],
  service: ['echo'],
  method: ['echo'],
  group: ['group'],
  key: ['a', 'b'],
  backend: ['default'],
  backends: ['default'],
  to: ['default', 'other'],
  codec: ['json', 'text', 'bytes'],
  cleanup: ['compact', 'delete'],
  partition: ['0', '0', '0', '1'],
  offset: ['0', '3', '999999999999999'],
  limit: ['1', '5', '10001'],
  'if-match': ['"1"', '"999999999999999"'],
};

beforeAll(async () => {
  cluster = await startCluster({ runners: 1 });
  const { client, local } = cluster;
  pids = local.processes.map(({ pid }) => pid);
  await cluster.deploy(JOB);
  await client.createQueue('table', { cleanup: 'compact', partitions: 2 });
  await client.createQueue('bytes', { codec: codecs.bytes });
  for (const queue of ['in', 'table'])
    await client.append(
      queue,
      [...'abc'].map((key) => ({ key, value: 1 })),
    );
  const body = async (path: string) => (await http(local, `GET /v1/${path}`)).body;
  const events = (await http(local, 'GET /v1/queues/in/events?follow=false')).text;
  known['last-event-id'] = [/^id: (.*)$/m.exec(events)![1]!];
  known.cursor = [
    (await body('queues/in/partitions/0/records')).cursor,
    (await body('queues/table/table?limit=1')).cursor,
  ];
  known.after = [(await body('deployments/keep/race')).cursor];
  known.receipt = [`${known['last-event-id'][0]!.split('~')[0]}~group~0~1~1~0`];
});
afterAll(() => cluster.stop());

afterEach(async () => {
  const found = [...faults].map(([fault, input]) => `${fault} <= ${input.slice(0, 400)}`);
  faults.clear();
  expect(found).toEqual([]);
  expect(cluster.local.processes.map(({ pid }) => pid)).toEqual(pids);
});

function note(call: string, code: unknown, message: string, input: string) {
  const { http = 500 } = ERROR_CODES[code as keyof typeof ERROR_CODES] ?? {};
  if (http >= 500) faults.set(`${call}: ${code}: ${message.slice(0, 160)}`, input);
}

async function askOverHttp(inputs: Inputs, route: string, operation: Operation, schemas: Record<string, JsonSchema>) {
  let [method, path] = route.split(' ') as [string, string];
  const query = new URLSearchParams();
  const headers: Record<string, string> = { authorization: `Bearer ${cluster.local.token}` };
  for (const { name, in: place, required, schema } of operation.parameters) {
    if (!inputs.chance(required ? 1 : 0.3)) continue;
    const value = String(inputs.json(schema, schemas, name)).toWellFormed();
    if (place === 'query') query.append(name, value);
    else if (place === 'path') path = path.replace(`{${name}}`, () => encodeURIComponent(value));
    else headers[name] = value.replace(/[^ -~]/g, '?');
  }
  const schema = operation.requestBody?.content['application/json']?.schema;
  const json = schema && Buffer.from(JSON.stringify(inputs.json(schema, schemas)));
  const body = json && inputs.chance(0.1) ? inputs.damaged(json) : json;
  const input = `${path}?${query} ${JSON.stringify({ ...headers, authorization: undefined })} ${body ?? ''}`;
  const signal = AbortSignal.timeout(HANG_MS);
  try {
    const response = await fetch(`${cluster.local.url}${path}?${query}`, { method, headers, body, signal } as object);
    if (response.headers.get('content-type') === 'text/event-stream') {
      const reader = response.body!.getReader();
      const [, problem] =
        /^event: problem\ndata: (.*)/m.exec(Buffer.from((await reader.read()).value!).toString()) ?? [];
      if (problem) note(route, JSON.parse(problem).code, problem, input);
      await reader.cancel();
    } else {
      const text = await response.text();
      if (response.status >= 400) note(route, JSON.parse(text).code, JSON.parse(text).message, input);
    }
  } catch (error) {
    note(route, 'no answer', String(error), input);
  }
}

/** Gives the first answer, if there is one. A unary call is a stream of one each way on the wire. */
async function askOverGrpc(client: ReturnType<typeof dial>, path: string, request: Buffer, quietMs: number) {
  const same = (bytes: Buffer) => bytes;
  const call = client.makeServerStreamRequest(path, same, same, request, bearer(cluster.local.token));
  let timer: NodeJS.Timeout;
  const outcome = await new Promise<Buffer | ServiceError | undefined>((resolve) => {
    call.on('data', resolve).on('error', resolve).on('end', resolve);
    timer = setTimeout(
      () => resolve(quietMs === HANG_MS ? ({ details: 'hangs' } as ServiceError) : undefined),
      quietMs,
    );
  });
  clearTimeout(timer!);
  call.cancel();
  if (!outcome || Buffer.isBuffer(outcome)) return outcome;
  note(path, outcome.metadata?.get('deadheat-code')[0], outcome.details, request.toString('hex'));
  return undefined;
}

test('every RPC', async () => {
  const inputs = new Inputs(SEED, known);
  const client = dial(cluster.local.grpc);
  const services = [...registry].filter((type) => type.kind === 'service' && type.typeName.startsWith('deadheat.'));
  const methods = services.flatMap((service) => (service.kind === 'service' ? service.methods : []));
  expect(methods.length).toBeGreaterThan(25);
  for (const _ of upTo(12 * ROUNDS)) {
    for (const { parent, name, input, methodKind } of methods) {
      const path = `/${parent.typeName}/${name}`;
      const sound = inputs.message(input);
      // A changed byte could turn an operation into a move, which names addresses.
      const cut = () => sound.subarray(0, inputs.int(0, sound.length));
      const request = inputs.chance(0.85) ? sound : name === 'Exchange' ? cut() : inputs.damaged(sound);
      await askOverGrpc(client, path, request, methodKind === 'unary' ? HANG_MS : QUIET_MS);
    }
  }
  client.close();
});

test('every route', async () => {
  const inputs = new Inputs(SEED, known);
  const { paths, components } = (await http(cluster.local, 'GET /openapi.json')).body;
  const routes = Object.entries<Record<string, Operation>>(paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([verb, op]) => [`${verb.toUpperCase()} ${path}`, op] as const),
    )
    .filter(([, { parameters, requestBody }]) => parameters.length > 0 || requestBody);
  expect(routes.length).toBeGreaterThan(30);
  for (const _ of upTo(12 * ROUNDS))
    for (const [route, operation] of routes) await askOverHttp(inputs, route, operation, components.schemas);
});

test('a garbled cursor is refused as such, and never taken for a store that has gone back', async () => {
  const { client, local } = cluster;
  const inputs = new Inputs(SEED);
  await client.createQueue('cursors');
  await client.append(
    'cursors',
    upTo(200).map((value) => ({ key: `k${value}`, value })),
  );
  const path = 'GET /v1/queues/cursors';
  const { cursor } = (await http(local, `${path}/partitions/0/records?limit=150`)).body;
  const page = (await http(local, `${path}/table?limit=5`)).body.cursor;
  const [, id] = /^id: (.*)$/m.exec((await http(local, `${path}/events?follow=false`)).text)!;
  for (const _ of upTo(50 * ROUNDS)) {
    const answers = [
      await http(local, `${path}/partitions/0/records?cursor=${encodeURIComponent(inputs.garbled(cursor))}`),
      await http(local, `${path}/table?cursor=${encodeURIComponent(inputs.garbled(page))}`),
      await http(local, `${path}/events?follow=false`, undefined, { 'last-event-id': inputs.garbled(id!) }),
    ];
    for (const { status, body } of answers) if (status >= 400) note('a cursor', body.code, body.message, '');
  }
});

test('whatever batches a queue takes by Exchange, its readers, its handler and the cleaner get through', async () => {
  const { client, local } = cluster;
  const inputs = new Inputs(SEED);
  // One of the earlier inputs may have been a valid pause.
  await client.resume({ all: true });
  await cluster.deploy(RAW_JOB);
  const { cluster: inner } = await openConnection(local);
  const [log] = partitionLogs(await inner.queue('raw'));
  let end = 0;
  for (const _ of upTo(600 * ROUNDS)) {
    const [token, batch] = [{ writer: inputs.id(), sequence: 1, pinned: false }, inputs.batch()];
    await inner.logs.call(log!, 'append', { token, batch, checksum: 0, after: end }).then(
      ({ offset }) => {
        end = Math.max(end, offset);
      },
      ({ code, message }) =>
        code === 'CORRUPT' || note(LogServiceService.exchange.path, code, message, batch.toString('hex')),
    );
  }
  inner.close();

  const records = await all(client.consume('raw'));
  expect(records.length).toBeGreaterThan(100);
  const { text } = await http(local, 'GET /v1/queues/raw/events?follow=false');
  const sent = [...text.matchAll(/^data: (\[.*)$/gm)].flatMap(([, data]) => JSON.parse(data!));
  expect(sent.map(({ offset }) => offset)).toEqual(records.map(({ offset }) => offset));
  await expect
    .poll(async () => (await deploymentStatus(client, 'copy')).shards.map(({ lag, ...rest }) => lag && rest))
    .toEqual([0]);
  expect((await all(client.consume('copy'))).map(({ value }) => value)).toEqual(records.map(({ value }) => value));
  for (const request of ['GET /v1/queues/raw?scan=true', 'GET /v1/queues/raw/table', 'POST /v1/queues/raw/clean'])
    expect(await http(local, request), request).toMatchObject({ status: 200 });
});
