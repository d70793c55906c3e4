// Real ports in this process, so that the tests can see what it holds for their callers.
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:http2';
import { connect as connectSocket } from 'node:net';
import { fastify } from 'fastify';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { ExchangeRequest, LogReply } from '../../packages/protocol/generated/deadheat/v1/log.js';
import {
  AppendRequest,
  GetRecordsRequest,
  GetRecordsResponse,
  QueueServiceService as Queues,
} from '../../packages/protocol/generated/deadheat/v1/queue.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { capacity, readWithinRoom } from '../../packages/runtime/capacity.js';
import { streaming, unary } from '../../packages/runtime/grpc-methods.js';
import { GrpcServer } from '../../packages/runtime/grpc-server.js';
import { GrpcTransport } from '../../packages/runtime/grpc-transport.js';
import { admitRequests } from '../../services/gateway/admission.js';
import { refuse } from '../../services/gateway/problem.js';
import { grpc, grpcStream, http, upTo } from '../cluster/callers.js';

const MIB = 1_048_576;
const PAGE = LogReply.fromPartial({ result: { $case: 'read', value: { frames: [{ batch: Buffer.alloc(MIB) }] } } });
const endpoint = { url: '', grpc: '', token: 'a-token-for-this-test' };
const server = new GrpcServer(endpoint.token);
const app = fastify({ bodyLimit: LIMITS.requestBytes, forceCloseConnections: true });

/** Stands for a store that takes nothing until it is opened. */
let store: { open: boolean; waiting: (() => void)[] };
const stored = () => (store.open ? Promise.resolve() : new Promise<void>((resolve) => store.waiting.push(resolve)));
function openStore() {
  store.open = true;
  for (const resolve of store.waiting) resolve();
}
let responsesMade = 0;

beforeAll(async () => {
  store = { open: false, waiting: [] };
  server.add(
    { append: Queues.append, subscribe: Queues.subscribe },
    {
      append: unary(server.serving, () => stored().then(() => ({ positions: [] }))),
      subscribe: streaming(server.serving, async function* () {
        for (; ; responsesMade++) yield GetRecordsResponse.fromPartial({ records: [{ value: Buffer.alloc(MIB) }] });
      }),
    },
  );
  server.addLogs(({ op }, onReply) => {
    void (op?.$case === 'read' ? Promise.resolve(PAGE) : stored().then(() => ({ result: undefined }))).then(onReply);
    return () => {};
  });
  endpoint.grpc = `127.0.0.1:${await server.listen('127.0.0.1', 0)}`;
  admitRequests(app);
  app.setErrorHandler((error, _request, reply) => refuse(error, reply));
  app.post('/', () => stored().then(() => ({})));
  app.get('/healthz', async () => ({}));
  endpoint.url = await app.listen({ host: '127.0.0.1', port: 0 });
});
afterAll(() => Promise.all([server.drain(), app.close()]));

/** Whatever a test has done, all must be given back. */
afterEach(async () => {
  openStore();
  for (const close of closers.splice(0)) close();
  const held = () => Object.entries(capacity).filter(([, one]) => one.used !== 0);
  await expect.poll(() => held().map(([name]) => name)).toEqual([]);
  [store, responsesMade] = [{ open: false, waiting: [] }, 0];
});
const closers: (() => void)[] = [];

/** A call whose answers nobody reads. `length` is what the message claims. */
function rawCall(path: string, message: Uint8Array, length = message.length) {
  const session = connect(`http://${endpoint.grpc}`).on('error', () => {});
  closers.push(() => session.destroy());
  const headers = { 'content-type': 'application/grpc', authorization: `Bearer ${endpoint.token}` };
  const call = session.request({ ':method': 'POST', ':path': path, ...headers }).on('error', () => {});
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(length, 1);
  call.write(Buffer.concat([prefix, message]));
  return call;
}

const body = JSON.stringify('x'.repeat(MIB - 100));
const DOORS = {
  gRPC: () => grpc(endpoint, Queues.append, AppendRequest.fromPartial({ records: [{ value: Buffer.from(body) }] })),
  HTTP: async () => {
    const answer = await http(endpoint, 'POST /', body, { 'content-type': 'application/json' });
    if (answer.status !== 200) throw answer.body;
  },
  'HTTP in chunks': async () => {
    const sent = request(endpoint.url, { method: 'POST', headers: { 'content-type': 'application/json' } });
    sent.write(body);
    const [response] = await once(sent.end(), 'response');
    const text = (await response.toArray()).join('');
    if (response.statusCode !== 200) throw JSON.parse(text);
  },
};

describe.each(Object.entries(DOORS))('by %s', (_, send) => {
  test('producers that outrun the store are not read until there is room, and then all are served', async () => {
    const calls = upTo(20).map(send);
    await expect.poll(() => store.waiting.length + capacity.plainRequests.waiting).toBe(20);
    expect(store.waiting.length * MIB).toBeLessThanOrEqual(LIMITS.plainBytesInProgress);
    openStore();
    await Promise.all(calls);
  });

  test('a call that finds no seat is refused at once', async () => {
    capacity.calls.take(LIMITS.callsInProgress);
    closers.push(() => capacity.calls.leave(LIMITS.callsInProgress));
    await expect(send()).rejects.toMatchObject({ code: 'OVERLOADED', message: expect.stringMatching(/4,000 calls/) });
    expect((await http(endpoint, 'GET /healthz')).status).toBe(200);
  });

  test('a request is refused at once when too many wait', async () => {
    const { plainRequests } = capacity;
    plainRequests.charge(LIMITS.plainBytesInProgress);
    for (const _ of upTo(LIMITS.requestsWaiting))
      void plainRequests.reserve(1, server.serving).then(() => plainRequests.refund(1));
    closers.push(() => plainRequests.refund(LIMITS.plainBytesInProgress));
    await expect(send()).rejects.toMatchObject({ code: 'OVERLOADED' });
    expect(store.waiting).toEqual([]);
  });
});

test('Exchange streams share one limit on what is not yet stored', async () => {
  const transports = upTo(4).map(() => new GrpcTransport(endpoint.token));
  closers.push(...transports.map((transport) => () => transport.close()));
  const op = { $case: 'append', value: { batch: Buffer.alloc(MIB), checksum: 0, token: undefined } } as const;
  const replies = transports.flatMap((transport) =>
    upTo(18).map(() => new Promise((resolve) => transport.send(endpoint.grpc, { log: undefined, op }, resolve))),
  );
  await expect.poll(() => capacity.packedRequests.waiting).toBeGreaterThan(1);
  expect(store.waiting.length * MIB).toBeLessThan(LIMITS.packedBytesInProgress + 8 * MIB);
  openStore();
  expect(await Promise.all(replies)).toEqual(upTo(72).map(() => ({ result: undefined })));
});

test('an Exchange that is not read holds a few pages, and gives every answer once it is', async () => {
  const calls = upTo(40).map((id) => ({ id, request: { op: { $case: 'read', value: {} } as const } }));
  const message = ExchangeRequest.encode(ExchangeRequest.fromPartial({ calls })).finish();
  const call = rawCall('/deadheat.v1.LogService/Exchange', message).end();
  await expect.poll(() => capacity.answers.used).toBeGreaterThan(6 * MIB);
  expect(capacity.operations.used).toBeGreaterThan(15);
  expect(capacity.answers.used).toBeLessThan(LIMITS.unreadBytes / 2);
  let bytes = 0;
  for await (const chunk of call) bytes += chunk.length;
  expect(Math.floor(bytes / MIB)).toBe(40);
});

test('callers that stall hold one message each, and are hung up on when others need the room', async () => {
  const subscriber = rawCall(Queues.subscribe.path, Buffer.alloc(0)).end();
  const sender = rawCall(Queues.append.path, Buffer.alloc(100), 15 * MIB);
  await expect.poll(() => capacity.answers.used && capacity.plainRequests.used).toBeGreaterThan(0);
  expect(responsesMade).toBe(0);
  const cuts = [subscriber, sender].map((call) => new Promise((resolve) => call.on('error', resolve)));

  const rest = LIMITS.unreadBytes - MIB;
  capacity.answers.charge(rest);
  let reads = 0;
  const page = readWithinRoom(async () => ++reads && (PAGE.result!.value as never), server.serving);
  const large = AppendRequest.fromPartial({ records: [{ value: Buffer.alloc(6 * MIB) }] });
  openStore();
  await Promise.all([grpc(endpoint, Queues.append, large), ...cuts]);
  capacity.answers.refund(rest);
  expect([await page, reads]).toEqual([PAGE.result!.value, 2]);
});

test('a subscriber that finds no seat is refused at once', async () => {
  capacity.subscribers.take(LIMITS.subscribers);
  closers.push(() => capacity.subscribers.leave(LIMITS.subscribers));
  const responses = grpcStream(endpoint, Queues.subscribe, GetRecordsRequest.create());
  await expect(responses.next()).rejects.toMatchObject({ code: 'OVERLOADED', status: 14 });
});

test('requests that wait behind another on a connection give their seats back when it ends', async () => {
  const socket = connectSocket(Number(new URL(endpoint.url).port), '127.0.0.1');
  socket.write('POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n'.repeat(3));
  await expect.poll(() => capacity.calls.used).toBe(3);
  socket.destroy();
  await expect.poll(() => capacity.calls.used).toBe(0);
});
