import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../packages/client/public.js';
import { messageOf } from '../packages/protocol/errors.js';
import { AppendRequest, QueueServiceService } from '../packages/protocol/generated/deadheat/v1/queue.js';
import { UnaryCaller } from '../packages/runtime/grpc-client.js';
import type { Fleet } from './fleet.js';

const CALL_EVERY_MS = 100;
const PROBE_EVERY_MS = 500;
const TIMEOUT_MS = 30_000;
export const [PLAIN_QUEUE, IDLE_QUEUE] = ['plain', 'idle'];

type Gateway = Fleet['gateways'][number];

/** Requests of every kind, none of them ever sent twice. Plain ones go where a load balancer that follows /readyz would send them. */
export class Callers {
  readonly failures: string[] = [];
  made = 0;
  /** Plain appends, each of one record. */
  appended = 0;
  private readonly ready: Set<Gateway>;
  private readonly grpc: UnaryCaller;
  private readonly loops: Promise<void>[];
  private stopped = false;

  constructor(client: Client, fleet: Fleet) {
    const { gateways } = fleet;
    this.ready = new Set(gateways);
    this.grpc = new UnaryCaller(fleet.token);
    const records = [{ value: Buffer.from('1') }];
    const requests: Record<string, (gateway: Gateway) => Promise<unknown>> = {
      'call to a singleton': () => client.call('single', 'echo', [1]),
      'call to a service on every node': () => client.call('everywhere', 'echo', [1]),
      'HTTP call': (gateway) => http(gateway, '/v1/services/everywhere/echo', [1]),
      'HTTP append': (gateway) =>
        http(gateway, `/v1/queues/${PLAIN_QUEUE}/records`, { records: [{ value: 1 }] }).then(() => this.appended++),
      'HTTP read that waits': (gateway) => http(gateway, `/v1/queues/${IDLE_QUEUE}/partitions/0/records?wait=3s`),
      'gRPC append': ({ grpc }) =>
        this.grpc
          .call(
            grpc,
            QueueServiceService.append,
            AppendRequest.fromPartial({ queue: PLAIN_QUEUE, records }),
            TIMEOUT_MS,
          )
          .then(() => this.appended++),
    };
    this.loops = [
      ...gateways.map((gateway) => this.every(PROBE_EVERY_MS, () => this.probe(gateway))),
      ...Object.entries(requests).map(([name, request]) =>
        this.every(CALL_EVERY_MS, (turn) => this.send(name, request, turn)),
      ),
    ];
  }

  /** Resolves when the load balancer has every gateway again. */
  async balanced(fleet: Fleet) {
    while (this.ready.size < fleet.gateways.length) await sleep(20);
  }

  async stop() {
    this.stopped = true;
    await Promise.all(this.loops);
    this.grpc.close();
  }

  private async every(ms: number, act: (turn: number) => Promise<void>) {
    for (let turn = 0; !this.stopped; await sleep(ms)) await act(turn++);
  }

  private async probe(gateway: Gateway) {
    await http(gateway, '/readyz').then(
      () => this.ready.add(gateway),
      () => this.ready.delete(gateway),
    );
  }

  private async send(name: string, request: (gateway: Gateway) => Promise<unknown>, turn: number) {
    this.made++;
    try {
      await request([...this.ready][turn % this.ready.size]!);
    } catch (error) {
      this.failures.push(`${name}: ${messageOf(error)} ${messageOf((error as Error).cause ?? '')}`);
    }
  }
}

async function http({ url, token }: Gateway, path: string, body?: unknown) {
  const init = {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  };
  const response = await fetch(url + path, init);
  const text = await response.text();
  if (!response.ok) throw new Error(`${response.status} ${text}`);
}
