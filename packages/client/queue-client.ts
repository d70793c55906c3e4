import type { CleanQueueResponse, QueueDescription } from '../protocol/generated/deadheat/v1/queue.js';
import { type AnyQueue, type CleaningOptions, defineQueue, type Queue, type QueueOptions } from '../sdk/queue.js';
import { type Administration, administrationOf } from './administration.js';
import { nameOf, type QueueRef } from './client-arguments.js';
import type { Cluster } from './cluster.js';
import type { Connection } from './connection.js';
import { describeQueue } from './describe-queue.js';
import { deleteGroup, type GroupDescription, listGroups, seekGroup } from './group-admin.js';
import { declare } from './queue-admin.js';
import { RecordClient } from './record-client.js';
import type { From } from './start-offset.js';

/** Adds the administration of queues and their consumer groups. */
export class QueueClient extends RecordClient {
  readonly #cluster: Cluster;
  readonly #admin: () => Administration;

  constructor(connection: Connection) {
    super(connection);
    this.#cluster = connection.cluster;
    this.#admin = () => administrationOf(connection);
  }

  listGroups(queue?: AnyQueue | string): Promise<GroupDescription[]> {
    return listGroups(this.#cluster, queue && nameOf(queue));
  }

  /** Sets a group's position in every partition, or in one. Commits from before the seek are ignored. */
  seekGroup(
    queue: AnyQueue | string,
    group: string,
    to: From,
    { partition }: { partition?: number } = {},
  ): Promise<void> {
    return seekGroup(this.#cluster, nameOf(queue), group, to, partition);
  }

  deleteGroup(queue: AnyQueue | string, group: string): Promise<void> {
    return deleteGroup(this.#cluster, nameOf(queue), group);
  }

  /** Fails with QUEUE_EXISTS if the name is taken. */
  async createQueue<T>(queue: QueueRef<T>, options?: QueueOptions<T>): Promise<void> {
    await this.#admin().createQueue(
      declare(defineQueue(nameOf(queue), { ...(queue as Queue<T>).options, ...options })),
    );
  }

  /** A change that would remove records fails with CONFIRMATION_NEEDED, saying what would go, unless it is confirmed. */
  alterQueue(
    queue: AnyQueue | string,
    options: CleaningOptions,
    { confirm = false }: { confirm?: boolean } = {},
  ): Promise<void> {
    return this.#admin().alterQueue(nameOf(queue), options, confirm);
  }

  /** Runs a pass of the cleaner now. It also runs by itself. */
  cleanQueue(queue: AnyQueue | string): Promise<CleanQueueResponse> {
    return this.#admin().cleanQueue(nameOf(queue));
  }

  /** `scan` also reads every record, for the segments, keys and tombstones. */
  describeQueue(queue: AnyQueue | string, { scan = false }: { scan?: boolean } = {}): Promise<QueueDescription> {
    return describeQueue(this.#cluster, nameOf(queue), scan);
  }

  async listQueues(): Promise<string[]> {
    await this.#cluster.catalog.catchUp();
    return this.#cluster.catalog.names('queue');
  }

  /** A queue that has records needs `confirm`. One that a deployment uses can't be deleted. */
  deleteQueue(queue: AnyQueue | string, { confirm = false }: { confirm?: boolean } = {}): Promise<void> {
    return this.#admin().deleteQueue(nameOf(queue), confirm);
  }
}
