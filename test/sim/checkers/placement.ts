import { createHash } from 'node:crypto';
import type { DeploymentEntry, NodeEntry } from '../../../packages/client/catalog-entries.js';
import { partitionOf } from '../../../packages/protocol/partition.js';
import type { Probe } from '../world/probes.js';
import type { FakeWorker } from '../world/worker.js';
import type { InstanceWatch } from './instances.js';
import type { Ledger } from './ledger.js';

// The placement rules as the docs state them, held against what really runs. Nothing here asks the shipped assignment.

export interface Scene {
  readonly catalog: InstanceWatch;
  readonly ledger: Ledger;
  /** Those whose processes are alive. */
  readonly runners: readonly NodeEntry[];
  readonly workers: readonly FakeWorker[];
  readonly probes: readonly Probe[];
}

const listOf = (values: readonly unknown[]) => values.map(String).sort().join();

export function isRelease(bundle: string, release: number): boolean {
  return bundle.startsWith(createHash('sha256').update(String(release)).digest('hex'));
}

/** What must still come true before the grid has converged. */
export function* unmetRules(scene: Scene): Generator<string> {
  const { catalog, runners } = scene;
  const members = catalog.all('node').filter(({ service }) => service === 'handler-runner');
  if (listOf(members.map(({ id }) => id)) !== listOf(runners.map(({ id }) => id))) yield 'just the living are members';
  const halfDone =
    catalog.all('chore').length > 0 ||
    catalog.all('rollout').some(({ result }) => !result) ||
    catalog.all('deployment').some(({ phase }) => phase === 'stopping' || phase === 'purging');
  if (halfDone) yield 'nothing is half done';

  const active = catalog.all('deployment').filter((one) => catalog.isActive(one));
  for (const one of active) yield* one.placement ? serviceRules(scene, one) : handlerRules(scene, one);
  yield* leftoverRules(scene, active);
}

function nodesRunning({ workers }: Scene, { id, generation }: DeploymentEntry, shard: number): string[] {
  return workers
    .filter(({ deployment }) => deployment.id === id && deployment.generation === generation)
    .filter(({ replicas }) => replicas.some((replica) => replica.shard === shard))
    .map(({ process }) => process.name);
}

function* handlerRules(scene: Scene, handler: DeploymentEntry): Generator<string> {
  const { runners } = scene;
  const zonesOf = (nodes: readonly NodeEntry[]) => new Set(nodes.map(({ labels }) => labels.zone)).size;
  const twins = Math.min(handler.replicas, runners.length);
  for (const shard of handler.shards.keys()) {
    const nodes = nodesRunning(scene, handler, shard);
    if (nodes.length !== twins) yield `shard ${shard} of ${handler.name} has ${twins} replicas, not those on ${nodes}`;
    const zones = zonesOf(runners.filter(({ id }) => nodes.includes(id)));
    if (zones !== Math.min(twins, zonesOf(runners))) yield `the twins of ${handler.name} are in different zones`;
  }
}

function eligibleNodes(scene: Scene, { placement }: DeploymentEntry): string[] {
  const { where = {}, affinity } = placement!;
  if (affinity) {
    const handler = scene.catalog.all('deployment').find(({ id }) => id === affinity.handler)!;
    // A paused handler has no replicas to be near.
    if (scene.catalog.isActive(handler))
      return nodesRunning(scene, handler, partitionOf(affinity.key, handler.shards.length));
  }
  return scene.runners
    .filter(({ labels }) => Object.keys(where).every((name) => labels[name] === where[name]))
    .map(({ id }) => id);
}

function* serviceRules(scene: Scene, service: DeploymentEntry): Generator<string> {
  const { name, placement, bundle } = service;
  const { affinity, total, perNode } = placement!;
  const instances = scene.catalog.currentOf(service);
  const eligible = eligibleNodes(scene, service);
  const room = eligible.length && eligible.length * (perNode ?? (total ? Infinity : 1));
  const due = affinity ? 1 : Math.min(total ?? Infinity, room);
  if (instances.length !== due) yield `${name} has ${due} instances, not ${instances.length}`;
  if (instances.some(({ node }) => !eligible.includes(node))) yield `${name} runs only on ${eligible}`;
  const counts = eligible.map((id) => instances.filter(({ node }) => node === id).length);
  if (Math.max(...counts) - Math.min(...counts) > 1) yield `${name} is spread evenly, not as ${counts}`;
  for (const { node, epoch, ready } of instances) {
    const probe = scene.probes.find((one) => one.epoch === epoch && one.node === node);
    if (!ready || !probe?.running || !isRelease(bundle, probe.release)) yield `${name} runs its newest code on ${node}`;
  }
}

function* leftoverRules(scene: Scene, active: readonly DeploymentEntry[]): Generator<string> {
  const { catalog, ledger, workers, probes } = scene;
  const current = active.flatMap((one) => catalog.currentOf(one));
  if (catalog.all('instance').length !== current.length) yield 'only current instances are listed';
  if (probes.length !== current.length) yield 'only listed instances are alive';
  const busy = new Set(current.map(({ deployment, generation, node }) => `${deployment} ${generation} ${node}`));
  for (const one of active) {
    for (const node of one.shards.flatMap((_, shard) => nodesRunning(scene, one, shard)))
      busy.add(`${one.id} ${one.generation} ${node}`);
  }
  if (workers.length !== busy.size) yield 'no worker is idle';

  const used = new Set(catalog.all('deployment').flatMap(({ history }) => history!.map(({ bundle }) => bundle)));
  if (listOf(catalog.names('bundle')) !== listOf([...used])) yield 'just the bundles of some version are listed';
  const stored = [...catalog.bundles].filter((name) => !ledger.of(`bundle/${name}`).head.deleted);
  if (listOf(stored) !== listOf([...used])) yield 'just the bundles of some version are stored';
}
