// Producers and subscribers that cost little CPU, so that one process can offer more than a cluster takes.
import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from 'node:http2';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { partitionLogs } from '../packages/client/catalog-entries.js';
import type { Cluster } from '../packages/client/cluster.js';
import { openConnection } from '../packages/client/connection.js';
import { FOLLOW_WAIT_MS } from '../packages/client/logs.js';
import { type Cursor, ExchangeRequest } from '../packages/protocol/generated/deadheat/v1/log.js';
import { AppendRequest, GetRecordsRequest } from '../packages/protocol/generated/deadheat/v1/queue.js';
import { upTo } from '../test/cluster/callers.js';
import type { Rig } from './rig.js';

export const QUEUE = 'flood';
export const PARTITIONS = 4;
export const RECORDS_A_CALL = 500;
const VALUE = 'v'.repeat(98);
const CONNECTIONS = 20;
const READS_OF_A_STALLED_EXCHANGE = 16;

/** Appends one call's records, all with the key, and gives `stored` or the error's code. */
export type Door = (key: string) => Promise<string>;

export interface Subscriber {
  readonly stalls: boolean;
  heard(bytes: number): void;
}

export class Callers {
  private readonly agent = new Agent({ keepAlive: true });
  private readonly sessions: ClientHttp2Session[] = [];
  private readonly clusters: Cluster[] = [];
  private readonly shared: ClientHttp2Session[];
  private readonly authorization: string;
  private turn = 0;
  private closed = false;

  constructor(private readonly rig: Rig) {
    this.authorization = `Bearer ${rig.local.token}`;
    this.shared = upTo(CONNECTIONS).map(() => this.dial(rig.local.grpc));
  }

  readonly doors: Record<string, Door> = {
    client: (key) =>
      this.rig.client.append(QUEUE, Array(RECORDS_A_CALL).fill({ key, value: VALUE })).then(
        () => 'stored',
        (error) => error.code,
      ),
    gRPC: (key) => {
      const encoded = (fields: object) => AppendRequest.encode(AppendRequest.fromPartial(fields)).finish();
      const record = encoded({ records: [{ key, value: Buffer.from(`"${VALUE}"`) }] });
      const records = Buffer.alloc(RECORDS_A_CALL * record.length, record);
      const call = this.call('QueueService/Append', Buffer.concat([encoded({ queue: QUEUE }), records]));
      let outcome = 'broken';
      const take = (headers: Record<string, unknown>) => {
        if (headers['grpc-status']) outcome = String(headers['deadheat-code'] ?? 'stored');
      };
      call.end().on('response', take).on('trailers', take).resume();
      return new Promise((resolve) => call.on('close', () => resolve(outcome)));
    },
    HTTP: async (key) => {
      const record = JSON.stringify({ key, value: VALUE });
      const body = `{"records":[${`${record},`.repeat(RECORDS_A_CALL - 1)}${record}]}`;
      try {
        const response = await this.send('POST', 'records', body);
        const text = (await response.toArray()).join('');
        return response.statusCode === 200 ? 'stored' : JSON.parse(text).code;
      } catch {
        return 'broken';
      }
    },
  };

  /** Each reads from the queue's start, and ends when its connection does. */
  readonly subscriptions: Record<string, (subscriber: Subscriber) => Promise<unknown>> = {
    Subscribe: (subscriber) => {
      const wish = GetRecordsRequest.fromPartial({ queue: QUEUE, partition: this.turn % PARTITIONS, limit: 10_000 });
      return listen(this.call('QueueService/Subscribe', GetRecordsRequest.encode(wish).finish()).end(), subscriber);
    },
    events: async (subscriber) => listen(await this.send('GET', 'events'), subscriber),
    polls: async (subscriber) => {
      const path = `partitions/${this.turn++ % PARTITIONS}/records?limit=10000&wait=5s`;
      for (let from = 0; !this.closed; ) {
        const response = await this.send('GET', `${path}&from=${from}`);
        if (subscriber.stalls) return listen(response, subscriber);
        const body = Buffer.concat(await response.toArray());
        if (response.statusCode !== 200) return sleep(1_000);
        subscriber.heard(body.length);
        from = Number(/"next":(\d+)/.exec(body.subarray(-300).toString())![1]);
      }
    },
    Exchange: async (subscriber) => {
      const { cluster } = await openConnection(this.rig.local);
      this.clusters.push(cluster);
      if (this.closed) return cluster.close();
      const log = partitionLogs(await cluster.queue(QUEUE))[this.turn++ % PARTITIONS]!;
      if (subscriber.stalls) {
        const { address } = cluster.catalog.all('node').find(({ service }) => service === 'queue-service')!;
        cluster.close();
        const op = { $case: 'read', value: {} } as const;
        const calls = upTo(READS_OF_A_STALLED_EXCHANGE).map((id) => ({ id, request: { log, op } }));
        const message = ExchangeRequest.encode(ExchangeRequest.fromPartial({ calls })).finish();
        return listen(this.call('LogService/Exchange', message, this.dial(address)), subscriber);
      }
      const logs = cluster.logs.within(cluster.lifetime, Infinity);
      for (let cursor: Cursor | undefined; ; ) {
        const { frames, next } = await logs.read(log, cursor, { waitMs: FOLLOW_WAIT_MS });
        for (const { batch } of frames) subscriber.heard(batch.length);
        cursor = next;
      }
    },
  };

  close() {
    this.closed = true;
    this.agent.destroy();
    for (const session of this.sessions) session.destroy();
    for (const cluster of this.clusters) cluster.close();
  }

  private dial(address: string) {
    this.sessions.push(connect(`http://${address}`, { maxSessionMemory: 1_024 }).on('error', () => {}));
    return this.sessions.at(-1)!;
  }

  private call(method: string, message: Uint8Array, session = this.shared[this.turn++ % CONNECTIONS]!) {
    const { authorization } = this;
    const headers = { 'content-type': 'application/grpc', te: 'trailers', authorization };
    const call: ClientHttp2Stream = session.request({
      ':method': 'POST',
      ':path': `/deadheat.v1.${method}`,
      ...headers,
    });
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(message.length, 1);
    call.on('error', () => {}).write(Buffer.concat([prefix, message]));
    return call;
  }

  private async send(method: string, path: string, body?: string): Promise<IncomingMessage> {
    const { agent, authorization } = this;
    const sent = request(`${this.rig.local.url}/v1/queues/${QUEUE}/${path}`, {
      method,
      agent,
      headers: { authorization },
    });
    return (await once(sent.on('error', () => {}).end(body), 'response'))[0];
  }
}

function listen(stream: Readable, { stalls, heard }: Subscriber) {
  if (!stalls) stream.on('data', (chunk) => heard(chunk.length));
  return new Promise((resolve) => stream.on('error', () => {}).on('close', resolve));
}
