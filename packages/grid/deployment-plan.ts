import type { DeploymentEntry, QueueEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { aKind } from '../client/deployments.js';
import { oneForEach } from '../client/queue-admin.js';
import { DeadheatError } from '../protocol/errors.js';
import { knownNames } from '../protocol/names.js';
import { plural } from '../protocol/text.js';
import { canRun, instanceCounts, surroundingsOf } from './assignment.js';
import type { DeclaredDeployment } from './manifest.js';
import { checkStateFits } from './state-fit.js';

const VERSIONS_KEPT = 10;

/** The code that is being deployed. */
export interface Release {
  /** The stored bundle's name, or just its hash. */
  readonly bundle: string;
  readonly generation: number;
  readonly module: string;
}

export function planRacer(
  cluster: Cluster,
  declared: DeclaredDeployment,
  queues: ReadonlyMap<string, QueueEntry>,
  release: Release,
): DeploymentEntry {
  const { name, kind, inputs, stores } = declared;
  const counts = inputs.map((input) => queues.get(input)!.backends.length);
  if (new Set(counts).size > 1) {
    const listed = inputs.map((input, index) => `${input} has ${counts[index]}`).join(', ');
    throw refused(
      `The inputs of ${name} must have the same number of partitions, so that a key meets in one shard: ${listed}.`,
    );
  }
  const earlier = cluster.catalog.get('deployment', name);
  // Once an operator has moved a shard, that choice stands.
  const moved = cluster.catalog.all('location').some(({ owner }) => owner === earlier?.id);
  const keepsStores = (stores === undefined || moved) && earlier?.shards.length === counts[0];
  const shards = keepsStores ? earlier!.shards : oneForEach(stores, counts[0]!, `The stores of ${kind} ${name}`);
  const deployment = nextVersion(cluster, declared, shards, release);
  if (earlier) checkStateFits(earlier, declared);
  if (declared.deadLetter) checkDeadLetterQueue(name, queues.get(declared.deadLetter)!);
  checkPlaces(cluster, deployment);
  return deployment;
}

export function planService(
  cluster: Cluster,
  declared: DeclaredDeployment,
  racers: readonly DeploymentEntry[],
  release: Release,
  notes: string[],
): DeploymentEntry {
  const { catalog } = cluster;
  const { affinity, ...counts } = declared.placement!;
  const handler =
    affinity && (racers.find(({ name }) => name === affinity.handler) ?? catalog.get('deployment', affinity.handler));
  if (affinity && (handler?.kind !== 'handler' || handler.phase !== 'running')) {
    throw refused(
      `Service ${declared.name} is bound to the handler ${affinity.handler}, which is not deployed. Export it too, or deploy it first.`,
    );
  }
  const placement = { ...counts, affinity: affinity && { handler: handler!.id, key: affinity.key } };
  const deployment = { ...nextVersion(cluster, declared, [], release), placement };
  const placed = [...instanceCounts(deployment, surroundingsOf(catalog, deployment, racers)).values()].reduce(
    (sum, count) => sum + count,
    0,
  );
  if (placed === 0) {
    const labels = Object.entries(placement.where ?? {}).map(([name, value]) => ` --label ${name}=${value}`);
    throw new DeadheatError(
      'NO_NODE',
      `No node can run service ${declared.name}. Start one with \`deadheat serve handler-runner${labels.join('')}\`.`,
    );
  }
  if (placed < (placement.total ?? 0))
    notes.push(
      `Service ${declared.name} has room for ${placed} of its ${placement.total} instances until more runners join.`,
    );
  return deployment;
}

function nextVersion(
  { catalog, world }: Cluster,
  declared: DeclaredDeployment,
  shards: readonly string[],
  { bundle, generation, module }: Release,
): DeploymentEntry {
  const { name, kind, inputs, outputs, replicas, startFrom, exportName = name } = declared;
  const { tables, deadLetter, eventTime, stateVersion, stateShape } = declared;
  const earlier = catalog.get('deployment', name);
  if (earlier && (earlier.kind !== kind || earlier.shards.join() !== shards.join())) {
    const shape =
      earlier.kind === 'service'
        ? ''
        : ` with ${plural(earlier.shards.length, 'shard')} on ${[...new Set(earlier.shards)].join(', ')}`;
    const remedy = `Use a new name, or start afresh with \`deadheat undeploy ${name} --purge\`. To change only a backend, use \`deadheat move\`.`;
    throw refused(
      `${name} is ${aKind(earlier)}${shape}, and its state and positions can't follow it to another shape. ${remedy}`,
    );
  }
  const { id = world.randomId(), starts = {}, history = [], directives, redriven } = earlier ?? {};
  // A renamed sink keeps its rows of positions, so a newcomer under its old name needs others.
  const nameIsStored = catalog.all('deployment').some(({ storedName }) => storedName === name);
  const version = { version: (history.at(-1)?.version ?? 0) + 1, bundle, exportName, module, deployedAt: world.now() };
  return {
    ...{ name, kind, inputs, outputs, replicas, startFrom, id, shards, starts, bundle, generation },
    ...{ tables, deadLetter, eventTime, stateVersion, stateShape, directives, redriven },
    timestampInKeys: earlier ? earlier.timestampInKeys : kind === 'effect' || undefined,
    phase: 'running',
    paused: earlier?.phase === 'running' ? earlier.paused : undefined,
    history: [...history, version].slice(-VERSIONS_KEPT),
    storedName: earlier ? earlier.storedName : nameIsStored ? `${name}~${generation}` : undefined,
  };
}

function checkDeadLetterQueue(owner: string, { name, settings }: QueueEntry): void {
  if (!settings.cleanup.includes('compact')) return;
  throw refused(
    `The dead-letter queue of ${owner}, ${name}, is compacted, which would drop letters. Use another queue.`,
  );
}

function checkPlaces(cluster: Cluster, deployment: DeploymentEntry): void {
  const nodes = cluster.catalog.all('node');
  for (const [shard, store] of deployment.shards.entries()) {
    if (deployment.kind !== 'sink') cluster.checkBackend('state', store);
    if (nodes.some((node) => canRun(node, deployment, shard))) continue;
    if (deployment.kind !== 'sink')
      throw new DeadheatError(
        'NO_NODE',
        'The cluster has no handler-runner. Start one with `deadheat serve handler-runner`.',
      );
    const known = knownNames(
      nodes.flatMap((node) => node.databases ?? []),
      'databases',
    );
    const remedy = `Start the cluster with --database ${store}=postgres://…. ${known}`;
    throw new DeadheatError(
      'NO_NODE',
      `Sink ${deployment.name} writes to the database "${store}", and no db-sink has it. ${remedy}`,
    );
  }
}

export function refused(message: string): DeadheatError {
  return new DeadheatError('DEPLOY_FAILED', message);
}
