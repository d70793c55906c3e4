import type { Metadata } from '@grpc/grpc-js';
import type { Cluster } from '../client/cluster.js';
import { describeQueue } from '../client/describe-queue.js';
import type { Producer } from '../client/producer.js';
import { pushAt } from '../client/push-at.js';
import { createQueue, declare, deleteQueue } from '../client/queue-admin.js';
import { alterQueue, cleanQueue } from '../client/queue-cleaning.js';
import { formatOf } from '../client/queue-format.js';
import { optionsOf } from '../client/queue-settings.js';
import type {
  CreateQueueRequest,
  QueueDescription,
  QueueServiceServer,
} from '../protocol/generated/deadheat/v1/queue.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { checkName } from '../protocol/names.js';
import { validTraceparent } from '../protocol/trace-context.js';
import { streaming, unary } from '../runtime/grpc-methods.js';
import { defineQueue, type QueueOptions } from '../sdk/queue.js';
import { getRecords, subscribe } from './plain-reads.js';
import { packPlainRecords } from './plain-records.js';
import { beThrifty } from './thrift.js';

/** Queues by name, for callers that have only the .proto files. Whichever process serves it routes to the backends. */
export function queueService(cluster: Cluster, producer: Producer, serving: Lifetime): QueueServiceServer {
  const { logs, catalog, world } = cluster;
  beThrifty(logs);
  return {
    append: unary(serving, async ({ queue, records, idempotencyKey }, _lifetime, metadata) => {
      const format = formatOf(await cluster.queue(queue));
      const packed = packPlainRecords(format, records, world.now());
      return { positions: await producer.append(format, packed, idempotencyKey, traceparentIn(metadata)) };
    }),
    pushAt: unary(serving, async ({ queue, records, idempotencyKey, ...position }, _lifetime, metadata) => {
      const format = formatOf(await cluster.queue(queue));
      return pushAt(
        logs,
        format,
        position,
        packPlainRecords(format, records, world.now()),
        idempotencyKey,
        traceparentIn(metadata),
      );
    }),
    get: unary(serving, async (request, lifetime) =>
      getRecords(logs, await cluster.queue(request.queue), request, lifetime, serving),
    ),
    subscribe: streaming(serving, async function* (request, lifetime) {
      yield* subscribe(logs.within(lifetime), await cluster.queue(request.queue), request);
    }),
    createQueue: unary(serving, (request) =>
      createPlainQueue(cluster, request.queue, optionsIn(request), request.codec || undefined),
    ),
    alterQueue: unary(serving, async ({ queue, settings, confirm }) => {
      await alterQueue(cluster, queue, optionsOf(queue, settings), confirm);
      return describeQueue(cluster, queue);
    }),
    cleanQueue: unary(serving, ({ queue }) => cleanQueue(cluster, queue)),
    describeQueue: unary(serving, ({ queue, scan }) => describeQueue(cluster, queue, scan)),
    listQueues: unary(serving, () => catalog.catchUp().then(() => ({ names: catalog.names('queue') }))),
    deleteQueue: unary(serving, ({ queue, confirm }) => deleteQueue(cluster, queue, confirm).then(() => ({}))),
  };
}

/** The codec is given by its name, since the caller's own is not here. */
export async function createPlainQueue(
  cluster: Cluster,
  name: string,
  options: QueueOptions,
  codec = 'json',
): Promise<QueueDescription> {
  checkName(codec, 'codec');
  await createQueue(cluster, { ...declare(defineQueue(name, options)), codec });
  return describeQueue(cluster, name);
}

function traceparentIn(metadata: Metadata): string | undefined {
  return validTraceparent(metadata.get('traceparent')[0]);
}

function optionsIn({ queue, partitions, backends, anyTimestamps, settings }: CreateQueueRequest): QueueOptions {
  return {
    ...optionsOf(queue, settings),
    partitions: partitions || undefined,
    backend: backends.length > 0 ? backends : undefined,
    timestamps: anyTimestamps ? 'any' : undefined,
  };
}
