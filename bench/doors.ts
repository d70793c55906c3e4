// The four ways into a cluster, behind one set of calls. A door leaves out what its interface doesn't have.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { GridServiceService } from '../packages/protocol/generated/deadheat/v1/grid.js';
import { QueueServiceService } from '../packages/protocol/generated/deadheat/v1/queue.js';
import { StateServiceService } from '../packages/protocol/generated/deadheat/v1/state.js';
import { bearer, dial } from '../packages/runtime/grpc-client.js';
import type { Rig } from './rig.js';

export type Records = { key: string; value: unknown }[];

/** What reads many records or keys gives their number. */
export interface Door {
  append(queue: string, records: Records): Promise<unknown>;
  appendOnce?(queue: string, records: Records, idempotencyKey: string): Promise<unknown>;
  pushAt?(queue: string, offset: number, records: Records): Promise<boolean>;
  read(queue: string): Promise<number>;
  /** Reads and commits until it has had `count` records. */
  readInGroup?(queue: string, group: string, count: number): Promise<number>;
  table?(queue: string): Promise<number>;
  /** Stores the version as the value. */
  swap?(key: string, version: number): Promise<boolean>;
  register?(key: string): Promise<unknown>;
  state?(handler: string, key: string): Promise<unknown>;
  states?(handler: string): Promise<number>;
  call(service: string, method: string, parameter: unknown): Promise<unknown>;
  close?(): void;
}

const PAGE = 10_000;

async function countIn(batches: AsyncIterable<unknown[]>) {
  let count = 0;
  for await (const batch of batches) count += batch.length;
  return count;
}

async function* pages(get: (from: number) => Promise<{ records: unknown[]; next: number }>) {
  for (let page = await get(0); page.records.length > 0; page = await get(page.next)) yield page.records;
}

function clientDoor({ client }: Rig): Door {
  return {
    append: (queue, records) => client.append(queue, records),
    appendOnce: (queue, records, idempotencyKey) => client.append(queue, records, { idempotencyKey }),
    pushAt: async (queue, offset, records) => (await client.pushAt(queue, { partition: 0, offset }, records)).stored,
    read: (queue) => countIn(client.consumeBatches(queue)),
    readInGroup: (queue, group) => countIn(client.consumeBatches(queue, { group })),
    table: async (queue) => (await client.table(queue)).size,
    swap: async (key, version) => (await client.compareAndSwap(key, version, version)).swapped,
    register: async (key) => (await client.getRegister(key)).value,
    state: (handler, key) => client.state(handler, key),
    states: async (handler) => (await client.states(handler)).length,
    call: (service, method, parameter) => client.call(service, method, [parameter]),
  };
}

export const plainRecords = (records: Records) =>
  records.map(({ key, value }) => ({ key, value: Buffer.from(JSON.stringify(value)), headers: {} }));

function grpcDoor({ local }: Rig): Door {
  const channel = dial(local.grpc);
  const metadata = bearer(local.token);
  const grpc = ({ path, requestSerialize, responseDeserialize }, message) =>
    new Promise<Record<string, never>>((resolve, reject) => {
      channel.makeUnaryRequest(path, requestSerialize, responseDeserialize, message, metadata, (error, response) =>
        error ? reject(error) : resolve(response as never),
      );
    });
  const append = (queue: string, records: Records, idempotencyKey: string) =>
    grpc(QueueServiceService.append, { queue, records: plainRecords(records), idempotencyKey });
  return {
    append: (queue, records) => append(queue, records, ''),
    appendOnce: append,
    async pushAt(queue, offset, records) {
      const message = { queue, partition: 0, offset, records: plainRecords(records), idempotencyKey: '' };
      return (await grpc(QueueServiceService.pushAt, message)).stored;
    },
    read(queue) {
      const message = { queue, partition: 0, limit: PAGE, waitMs: 0, cursor: '' };
      return countIn(pages((from) => grpc(QueueServiceService.get, { ...message, from }) as never));
    },
    async swap(key, expectedVersion) {
      const message = {
        key,
        expectedVersion,
        value: Buffer.from(`${expectedVersion}`),
        entries: [],
        idempotencyKey: '',
      };
      return (await grpc(StateServiceService.compareAndSwap, message)).swapped;
    },
    register: async (key) => JSON.parse((await grpc(StateServiceService.get, { key, withEntries: false })).value),
    async call(service, method, parameter) {
      const options = { timeoutMs: 0, stickyKey: '', idempotent: false };
      const message = { service, method, arguments: JSON.stringify([parameter]), ...options };
      return JSON.parse((await grpc(GridServiceService.call, message)).result);
    },
    close: () => channel.close(),
  };
}

/** On node:http, since `fetch` costs the caller several times what the request costs the gateway. */
function httpDoor({ local }: Rig): Door {
  const agent = new Agent({ keepAlive: true });
  const { hostname, port } = new URL(local.url);
  const open = async (method: string, path: string, body?: unknown, own = {}): Promise<IncomingMessage> => {
    const headers = { ...own, authorization: `Bearer ${local.token}` };
    const sent = request({ agent, hostname, port, method, path: `/v1/${path}`, headers }).end(JSON.stringify(body));
    const [response] = await once(sent, 'response');
    if (response.statusCode >= 300) assert.fail(`${method} ${path}: ${await text(response)}`);
    return response;
  };
  const http = async (...call: Parameters<typeof open>) => JSON.parse(await text(await open(...call)));
  async function* keyPages(path: string) {
    for (let cursor = ''; cursor !== undefined; ) {
      const page = await http('GET', `${path}?limit=${PAGE}${cursor && `&cursor=${cursor}`}`);
      yield page.entries;
      cursor = page.cursor;
    }
  }
  return {
    append: (queue, records) => http('POST', `queues/${queue}/records`, { records }),
    appendOnce: (queue, records, key) =>
      http('POST', `queues/${queue}/records`, { records }, { 'idempotency-key': key }),
    pushAt: async (queue, offset, records) =>
      (await http('PUT', `queues/${queue}/partitions/0/records/${offset}`, { records })).stored,
    read: (queue) =>
      countIn(pages((from) => http('GET', `queues/${queue}/partitions/0/records?from=${from}&limit=${PAGE}`))),
    async readInGroup(queue, group, count) {
      const path = `queues/${queue}/groups/${group}`;
      const input = await open('POST', `${path}/events`);
      let [seen, receipt] = [0, ''];
      for await (const line of createInterface({ input })) {
        if (line.startsWith('id: ')) receipt = line.slice('id: '.length);
        if (!line.startsWith('data: [')) continue;
        seen += JSON.parse(line.slice('data: '.length)).length;
        assert.ok((await http('POST', `${path}/commit`, { receipt })).committed);
        if (seen >= count) break;
      }
      input.on('error', () => {}).destroy();
      return seen;
    },
    table: (queue) => countIn(keyPages(`queues/${queue}/table`)),
    async swap(key, version) {
      const condition = version === 0 ? { 'if-none-match': '*' } : { 'if-match': `"${version}"` };
      return (await http('PUT', `state/${key}`, version, condition)).version === version + 1;
    },
    register: (key) => http('GET', `state/${key}`),
    state: async (handler, key) => (await http('GET', `deployments/${handler}/state/${key}`)).state,
    states: (handler) => countIn(keyPages(`deployments/${handler}/state`)),
    call: async (service, method, parameter) =>
      (await http('POST', `services/${service}/${method}`, [parameter])).result,
    close: () => agent.destroy(),
  };
}

function cliDoor({ cli }: Rig): Door {
  const run = async (args: string[], input?: string) => {
    const { code, stdout, stderr } = await cli(args, input);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const lines = async (...args: string[]) => (await run(args)).split('\n').length - 1;
  const json = async (...args: string[]) => JSON.parse(await run(args));
  return {
    append: (queue, records) => run(['produce', queue], records.map(({ value }) => JSON.stringify(value)).join('\n')),
    read: (queue) => lines('consume', queue),
    readInGroup: (queue, group) => lines('consume', queue, '--group', group),
    table: async (queue) => Object.keys(await json('table', queue)).length,
    state: (handler, key) => json('state', handler, key),
    states: async (handler) => Object.keys(await json('state', handler)).length,
    call: (service, method, parameter) => json('call', service, method, JSON.stringify(parameter)),
  };
}

export const DOORS = { Client: clientDoor, gRPC: grpcDoor, HTTP: httpDoor, CLI: cliDoor };
