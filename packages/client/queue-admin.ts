import { DeadheatError } from '../protocol/errors.js';
import { LIMITS, tooMany } from '../protocol/limits.js';
import { DEFAULT_BACKEND } from '../protocol/operations.js';
import { plural } from '../protocol/text.js';
import type { AnyQueue } from '../sdk/queue.js';
import type { Catalog } from './catalog.js';
import { type DeploymentEntry, groupsLog, partitionLogs, type QueueEntry, queuesOf } from './catalog-entries.js';
import { finishChore } from './chores.js';
import type { Cluster } from './cluster.js';
import { arrivingDeployments } from './deployments.js';
import type { Logs } from './logs.js';
import { codecNameOf } from './queue-format.js';
import { changeSettings, policyOf, type QueueSettings, settingsOf } from './queue-settings.js';

/** A queue's definition as plain data, with only what its author said. */
export interface DeclaredQueue {
  readonly name: string;
  readonly partitions?: number;
  readonly backend?: string | readonly string[];
  readonly codec: string;
  readonly anyTimestamps: boolean;
  readonly settings: QueueSettings;
}

export function declare(queue: AnyQueue): DeclaredQueue {
  const { partitions, backend, timestamps } = queue.options;
  const settings = settingsOf(queue.options);
  return {
    name: queue.name,
    partitions,
    backend,
    codec: codecNameOf(queue),
    anyTimestamps: timestamps === 'any',
    settings,
  };
}

/** One name for all, or one for each. */
export function oneForEach(names: string | readonly string[] | undefined, count: number, what: string): string[] {
  const list = [names ?? DEFAULT_BACKEND].flat();
  if (list.length === 1 || list.length === count)
    return Array.from({ length: count }, (_, index) => list[index] ?? list[0]!);
  throw new DeadheatError('INVALID_ARGUMENT', `${what}: give one name or ${count}, not ${list.length}.`);
}

export function planQueue(cluster: Cluster, declared: DeclaredQueue, id: string): QueueEntry {
  const { name, codec, anyTimestamps, backend, partitions = Array.isArray(backend) ? backend.length : 1 } = declared;
  if (cluster.catalog.names('queue').length >= LIMITS.queues)
    throw tooMany('queues', LIMITS.queues, 'Delete one that is no longer used.');
  const backends = oneForEach(backend, partitions, `The backends of queue ${name}`);
  for (const one of new Set(backends)) cluster.checkBackend('queue', one);
  const settings = changeSettings(name, { cleanup: ['delete'] }, declared.settings);
  return { name, id, backends, codec, anyTimestamps, settings, revision: 0 };
}

/** The logs come first, so that a queue in the catalog is always usable. */
export async function createPartitions(logs: Logs, queue: QueueEntry): Promise<void> {
  await Promise.all(partitionLogs(queue).map((log) => logs.call(log, 'create', policyOf(queue))));
}

/** Whether a module that is being deployed will create this queue. */
export function isArriving(catalog: Catalog, queue: string): boolean {
  return catalog
    .all('rollout')
    .some(({ result, newQueues }) => !result && newQueues.some(({ name }) => name === queue));
}

export async function createQueue(cluster: Cluster, declared: DeclaredQueue): Promise<void> {
  const { catalog, logs, world } = cluster;
  const { name } = declared;
  const exists = new DeadheatError('QUEUE_EXISTS', `Queue ${name} exists already. Use it, or delete it first.`);
  await catalog.catchUp();
  if (catalog.get('queue', name)) throw exists;
  const queue = planQueue(cluster, declared, world.randomId());
  await createPartitions(logs, queue);
  const created = await catalog.update((edit) => {
    const standing = catalog.get('queue', name);
    if (standing || isArriving(catalog, name)) return standing?.id === queue.id;
    // One may have been retired meanwhile.
    for (const backend of new Set(queue.backends)) cluster.checkBackend('queue', backend);
    edit.set('queue', name, queue);
    return true;
  });
  if (created) return;
  await Promise.all(partitionLogs(queue).map((log) => logs.call(log, 'delete', {})));
  throw exists;
}

export async function deleteQueue(cluster: Cluster, name: string, confirmed: boolean): Promise<void> {
  const { catalog, logs } = cluster;
  await catalog.catchUp();
  const queue = cluster.knownQueue(name);
  checkUnused(catalog, name);
  if (!confirmed) {
    const infos = await Promise.all(partitionLogs(queue).map((log) => logs.call(log, 'describe', {})));
    const records = infos.reduce((sum, info) => sum + info.records, 0);
    if (records > 0) {
      const remedy = 'To delete them for good, confirm it (--yes on the command line).';
      throw new DeadheatError('CONFIRMATION_NEEDED', `Queue ${name} has ${plural(records, 'record')}. ${remedy}`);
    }
  }
  await catalog.update((edit) => {
    if (catalog.get('queue', name)?.id !== queue.id) return;
    checkUnused(catalog, name);
    edit.delete('queue', name);
    edit.set('chore', queue.id, { task: 'delete', logs: [...partitionLogs(queue), groupsLog(queue)] });
  });
  await finishChore(cluster, queue.id);
}

/** The deployments, present or on their way in, that read or write the queue. */
export function usersOf(catalog: Catalog, queue: string): DeploymentEntry[] {
  return [...catalog.all('deployment'), ...arrivingDeployments(catalog)].filter(
    (one) => one.phase !== 'stopped' && queuesOf(one).includes(queue),
  );
}

function checkUnused(catalog: Catalog, queue: string): void {
  const users = usersOf(catalog, queue).map(({ kind, name }) => `${kind} ${name}`);
  if (users.length === 0) return;
  throw new DeadheatError(
    'QUEUE_IN_USE',
    `Queue ${queue} is used by ${[...new Set(users)].join(', ')}. Undeploy that first.`,
  );
}
