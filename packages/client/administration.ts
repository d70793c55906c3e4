import { type CleanQueueResponse, QueueServiceService as Queues } from '../protocol/generated/deadheat/v1/queue.js';
import { checkName } from '../protocol/names.js';
import type { CleaningOptions } from '../sdk/queue.js';
import { type BackendDescription, listBackends, reopenBackend, retireBackend } from './backends.js';
import type { Connection } from './connection.js';
import { awaitMove, type Moved, type MoveOrder, type MoveProgress, orderMove } from './moves.js';
import { createQueue, type DeclaredQueue, deleteQueue } from './queue-admin.js';
import { alterQueue, cleaningIn, cleanQueue } from './queue-cleaning.js';
import { settingsOf } from './queue-settings.js';

/** How long the gateway waits for a move before it tells the progress. */
const MOVE_WAIT_MS = 1_000;
/** Longer than a gateway goes on retrying, so that its account of a failure comes first. */
const GATEWAY_TIMEOUT_MS = 30_000;

/** What changes the catalog, or needs all of it. */
export interface Administration {
  createQueue(queue: DeclaredQueue): Promise<void>;
  alterQueue(name: string, options: CleaningOptions, confirm: boolean): Promise<void>;
  cleanQueue(name: string): Promise<CleanQueueResponse>;
  deleteQueue(name: string, confirm: boolean): Promise<void>;
  move(order: MoveOrder, onProgress?: (progress: MoveProgress) => void): Promise<Moved>;
  listBackends(): Promise<BackendDescription[]>;
  retireBackend(name: string): Promise<void>;
  reopenBackend(name: string): Promise<void>;
}

/** The cluster's own token does the work itself. An issued one asks a gateway, which checks that it may. */
export function administrationOf(connection: Connection): Administration {
  return connection.cluster.catalog.grant ? throughGateway(connection) : direct(connection);
}

function direct({ cluster }: Connection): Administration {
  return {
    createQueue: (queue) => createQueue(cluster, queue),
    alterQueue: (name, options, confirm) => alterQueue(cluster, name, options, confirm),
    cleanQueue: (name) => cleanQueue(cluster, name),
    deleteQueue: (name, confirm) => deleteQueue(cluster, name, confirm),
    move: async (order, onProgress) => awaitMove(cluster, order, await orderMove(cluster, order), { onProgress }),
    listBackends: () => listBackends(cluster),
    retireBackend: (name) => retireBackend(cluster, name),
    reopenBackend: (name) => reopenBackend(cluster, name),
  };
}

function throughGateway({ cluster, gateway }: Connection): Administration {
  /** So that this client's next call goes by the change. */
  const seen = (change: Promise<unknown>): Promise<void> => change.then(() => cluster.catalog.catchUp());
  const post = <Answer>(path: string, body?: object): Promise<Answer> =>
    gateway.request<Answer>('POST', path, { body, timeoutMs: GATEWAY_TIMEOUT_MS });
  const changeBackend = async (name: string, verb: string): Promise<void> => {
    checkName(name, 'backend');
    await post(`v1/backends/${name}/${verb}`);
  };
  return {
    createQueue: ({ name, partitions = 0, backend = [], ...rest }) =>
      seen(gateway.grid(Queues.createQueue, { ...rest, queue: name, partitions, backends: [backend].flat() })),
    async alterQueue(queue, options, confirm) {
      const settings = settingsOf(cleaningIn(await cluster.queue(queue), options));
      await seen(gateway.grid(Queues.alterQueue, { queue, settings, confirm }));
    },
    cleanQueue: (queue) => gateway.grid(Queues.cleanQueue, { queue }),
    deleteQueue: (queue, confirm) => seen(gateway.grid(Queues.deleteQueue, { queue, confirm })),
    async move(order, onProgress) {
      // A repeat that comes just after the arrival is told that the shard was there already.
      const residents = (await this.listBackends()).flatMap(({ name, shards }) =>
        shards.map((one) => ({ ...one, backend: name })),
      );
      const origin = residents.find(
        ({ kind, name, shard, movingFrom }) =>
          kind === order.kind && name === order.name && shard === order.shard && !movingFrom,
      );
      for (;;) {
        const answer = await post<Moved | { progress?: MoveProgress }>('v1/moves', { ...order, waitMs: MOVE_WAIT_MS });
        if ('from' in answer) return { ...answer, from: origin?.backend ?? answer.from };
        if (answer.progress) onProgress?.(answer.progress);
      }
    },
    listBackends: async () =>
      (await gateway.request<{ backends: BackendDescription[] }>('GET', 'v1/backends')).backends,
    retireBackend: (name) => changeBackend(name, 'retire'),
    reopenBackend: (name) => changeBackend(name, 'reopen'),
  };
}
