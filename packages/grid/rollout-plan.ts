import type { DeploymentEntry, QueueEntry, RolloutEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { type DeclaredQueue, planQueue } from '../client/queue-admin.js';
import { checkCodec } from '../client/queue-format.js';
import { SETTING_OF_OPTION, withDefaults } from '../client/queue-settings.js';
import { hashInName } from './bundles.js';
import { planRacer, planService, type Release, refused } from './deployment-plan.js';
import type { Manifest } from './manifest.js';

export interface RolloutPlan extends Pick<RolloutEntry, 'newQueues' | 'deployments'> {
  readonly notes: string[];
}

/** What deploying a module would add to the catalog as it stands. Throws if the module doesn't fit it. */
export function planRollout(cluster: Cluster, manifest: Manifest, release: Release): RolloutPlan {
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
  const changed = manifest.deployments.filter(
    ({ name }) => !isRunning(catalog.get('deployment', name), release.bundle),
  );
  const racers = changed
    .filter(({ kind }) => kind !== 'service')
    .map((declared) => planRacer(cluster, declared, queues, release));
  const services = changed
    .filter(({ kind }) => kind === 'service')
    .map((declared) => planService(cluster, declared, racers, release, notes));
  return { newQueues, deployments: [...racers, ...services], notes };
}

function isRunning(deployment: DeploymentEntry | undefined, bundle: string): boolean {
  return deployment?.phase === 'running' && hashInName(deployment.bundle) === hashInName(bundle);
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
