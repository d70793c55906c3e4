import type { DeploymentEntry, QueueEntry, RolloutEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { type DeclaredQueue, oneForEach, planQueue } from '../client/queue-admin.js';
import { checkCodec } from '../client/queue-format.js';
import { SETTING_OF_OPTION, withDefaults } from '../client/queue-settings.js';
import { DeadheatError } from '../protocol/errors.js';
import { knownNames } from '../protocol/names.js';
import { canRun } from './assignment.js';
import type { DeclaredDeployment, Manifest } from './manifest.js';

export interface RolloutPlan extends Pick<RolloutEntry, 'newQueues' | 'deployments'> {
  readonly notes: string[];
}

/** What deploying a module would add to the catalog as it stands. Throws if the module doesn't fit it. */
export function planRollout(cluster: Cluster, manifest: Manifest, bundle: string, generation: number): RolloutPlan {
  const { catalog, world } = cluster;
  const queues = new Map<string, QueueEntry>();
  const newQueues: QueueEntry[] = [];
  const notes: string[] = [];
  for (const declared of manifest.queues) {
    const existing = catalog.get('queue', declared.name);
    if (existing) notes.push(...differences(declared, existing));
    else newQueues.push(planQueue(cluster, declared, world.randomId()));
    queues.set(declared.name, existing ?? newQueues.at(-1)!);
  }
  const deployments = manifest.deployments
    .filter(({ name }) => !isRunning(catalog.get('deployment', name), bundle))
    .map((declared) => planDeployment(cluster, declared, queues, { bundle, generation }));
  return { newQueues, deployments, notes };
}

function isRunning(deployment: DeploymentEntry | undefined, bundle: string): boolean {
  return deployment?.phase === 'running' && deployment.bundle === bundle;
}

/** What would change the queue's meaning is refused. For the rest, the operator's choice stands. */
function differences(declared: DeclaredQueue, queue: QueueEntry): string[] {
  const { name, partitions, backend, settings } = declared;
  checkCodec(queue, declared.codec);
  if (partitions !== undefined && partitions !== queue.backends.length) {
    const remedy = 'A key would change partitions, so declare the count that it has, or use a new queue.';
    throw refused(
      `Queue ${name} has ${queue.backends.length} partitions, and the module declares ${partitions}. ${remedy}`,
    );
  }
  const cleanup = queue.settings.cleanup.join();
  if (settings.cleanup.length > 0 && settings.cleanup.join() !== cleanup) {
    const remedy = 'Declare what it has, or change it with `deadheat queue alter`.';
    throw refused(
      `Queue ${name} has the cleanup "${cleanup}", and the module declares "${settings.cleanup.join()}". ${remedy}`,
    );
  }
  const actual = withDefaults(queue.settings);
  const distinct = (names: string | readonly string[] | undefined) => names && [...new Set([names].flat())].join();
  const compared: [string, unknown, unknown][] = [
    ['backend', distinct(backend), distinct(queue.backends)],
    ['timestamps', declared.anyTimestamps ? 'any' : undefined, queue.anyTimestamps ? 'any' : 'checked'],
    ...Object.values(SETTING_OF_OPTION).map((setting): [string, unknown, unknown] => [
      setting,
      settings[setting],
      actual[setting],
    ]),
  ];
  return compared
    .filter(([, wanted, kept]) => wanted !== undefined && wanted !== kept)
    .map(
      ([setting, wanted, kept]) =>
        `Queue ${name} keeps its ${setting} of ${kept}, though the module declares ${wanted}.`,
    );
}

function planDeployment(
  cluster: Cluster,
  { stores, ...declared }: DeclaredDeployment,
  queues: ReadonlyMap<string, QueueEntry>,
  code: Pick<DeploymentEntry, 'bundle' | 'generation'>,
): DeploymentEntry {
  const { name, kind, inputs } = declared;
  const counts = inputs.map((input) => queues.get(input)!.backends.length);
  if (new Set(counts).size > 1) {
    const listed = inputs.map((input, index) => `${input} has ${counts[index]}`).join(', ');
    throw refused(
      `The inputs of ${name} must have the same number of partitions, so that a key meets in one shard: ${listed}.`,
    );
  }
  const earlier = cluster.catalog.get('deployment', name);
  const keepsStores = stores === undefined && earlier?.shards.length === counts[0];
  const shards = keepsStores ? earlier!.shards : oneForEach(stores, counts[0]!, `The stores of ${kind} ${name}`);
  if (earlier && (earlier.kind !== kind || earlier.shards.join() !== shards.join())) {
    const was = `${name} is a ${earlier.kind} with ${earlier.shards.length} shard(s) on ${[...new Set(earlier.shards)].join(', ')}`;
    const remedy = `Use a new name, or start afresh with \`deadheat undeploy ${name} --purge\`.`;
    throw refused(`${was}, and its state and positions can't follow it to another shape. ${remedy}`);
  }
  const id = earlier?.id ?? cluster.world.randomId();
  const deployment: DeploymentEntry = {
    ...declared,
    ...code,
    id,
    shards,
    starts: earlier?.starts ?? {},
    phase: 'running',
  };
  checkPlaces(cluster, deployment);
  return deployment;
}

function checkPlaces(cluster: Cluster, deployment: DeploymentEntry): void {
  const nodes = cluster.catalog.all('node');
  for (const [shard, store] of deployment.shards.entries()) {
    if (deployment.kind === 'handler') cluster.checkBackend('state', store);
    if (nodes.some((node) => canRun(node, deployment, shard))) continue;
    if (deployment.kind === 'handler')
      throw refused('The cluster has no handler-runner. Start one with `deadheat serve handler-runner`.');
    const known = knownNames(
      nodes.flatMap((node) => node.databases ?? []),
      'databases',
    );
    const remedy = `Start the cluster with --database ${store}=postgres://…. ${known}`;
    throw refused(`Sink ${deployment.name} writes to the database "${store}", and no db-sink has it. ${remedy}`);
  }
}

function refused(message: string): DeadheatError {
  return new DeadheatError('DEPLOY_FAILED', message);
}
