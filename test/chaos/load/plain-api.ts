import type { MethodDefinition } from '@grpc/grpc-js';
import { QueueServiceService as Queues } from '../../../packages/protocol/generated/deadheat/v1/queue.js';
import { StateServiceService as State } from '../../../packages/protocol/generated/deadheat/v1/state.js';
import { UnaryCaller } from '../../../packages/runtime/grpc-client.js';
import type { Stored } from '../checkers/ledger.js';

const toJson = (value: unknown) => Buffer.from(JSON.stringify(value));
const fromJson = (bytes: Buffer | undefined) => bytes && JSON.parse(bytes.toString());

/** Single gRPC calls with JSON values, at one address for queues and one for state. Nothing is retried or cached. */
export class PlainApi {
  private readonly caller: UnaryCaller;

  constructor(
    token: string,
    private readonly door: { queues: string; state: string },
    private readonly timeoutMs: number,
  ) {
    this.caller = new UnaryCaller(token);
  }

  async append(queue: string, value: unknown, idempotencyKey: string) {
    const records = [{ value: toJson(value), headers: {} }];
    return (await this.call(this.door.queues, Queues.append, { queue, records, idempotencyKey })).positions[0]!;
  }

  pushAt(queue: string, offset: number, value: unknown, idempotencyKey: string) {
    const records = [{ value: toJson(value), headers: {} }];
    return this.call(this.door.queues, Queues.pushAt, { queue, partition: 0, offset, records, idempotencyKey });
  }

  async get(queue: string, from: number, limit: number, partition = 0) {
    const request = { queue, partition, from, limit, waitMs: 0, cursor: '' };
    const page = await this.call(this.door.queues, Queues.get, request);
    const records = page.records.map(({ key = '', value, offset }) => ({
      key,
      value: fromJson(value),
      partition,
      offset,
    }));
    return { ...page, records };
  }

  async getState(key: string) {
    const { version, value } = await this.call(this.door.state, State.get, { key, withEntries: false });
    return { version, value: fromJson(value) };
  }

  compareAndSwap(key: string, expectedVersion: number, value: unknown, idempotencyKey: string) {
    const request = { key, expectedVersion, value: toJson(value), entries: [], idempotencyKey };
    return this.call(this.door.state, State.compareAndSwap, request);
  }

  describe(queue: string) {
    return this.call(this.door.queues, Queues.describeQueue, { queue, scan: false });
  }

  /** All of a queue that is never cleaned, one partition after another. */
  async readAll<T>(queue: string): Promise<Stored<T>[]> {
    const stored: Stored<T>[] = [];
    for (const { partition, end } of (await this.describe(queue)).partitions) {
      for (let from = 0; from < end; ) {
        const { records, next } = await this.get(queue, from, 5_000, partition);
        stored.push(...records);
        from = next;
      }
    }
    return stored;
  }

  private call<Request, Response>(address: string, method: MethodDefinition<Request, Response>, request: Request) {
    return this.caller.call(address, method, request, this.timeoutMs);
  }
}
