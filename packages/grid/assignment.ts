import type { Catalog } from '../client/catalog.js';
import type { DeploymentEntry, InstanceEntry, NodeEntry } from '../client/catalog-entries.js';
import { arrivingDeployments } from '../client/deployments.js';
import { partitionOf, rendezvous } from '../protocol/partition.js';

/** Every node asks at every change of the catalog, and few changes touch a deployment's entry or the nodes'. */
const knownTwins = new WeakMap<DeploymentEntry, { nodes: readonly NodeEntry[]; twins: NodeEntry[][] }>();

export function canRun(node: NodeEntry, { kind, shards }: DeploymentEntry, shard: number): boolean {
  if (kind !== 'sink') return node.service === 'handler-runner';
  return node.service === 'db-sink' && node.databases!.includes(shards[shard]!);
}

/**
 * The nodes that run a shard. Every node works this out for itself from the catalog, and gets the same answer.
 * Twins never share a node, and share a zone or a machine only when they must.
 */
export function nodesOfShard(deployment: DeploymentEntry, shard: number, nodes: readonly NodeEntry[]): NodeEntry[] {
  let known = knownTwins.get(deployment);
  if (known?.nodes.length !== nodes.length || known.nodes.some((node, index) => node !== nodes[index])) {
    known = { nodes: [...nodes], twins: [] };
    knownTwins.set(deployment, known);
  }
  known.twins[shard] ??= chooseTwins(deployment, shard, nodes);
  return [...known.twins[shard]];
}

/** The twin that should do a shard's work where only one does it. Each node is that for an even share of its shards. */
export function favouriteOf(
  deployment: DeploymentEntry,
  shard: number,
  nodes: readonly NodeEntry[],
): string | undefined {
  const twins = nodesOfShard(deployment, shard, nodes).map(({ id }) => id);
  return twins.sort()[shard % twins.length];
}

function chooseTwins(deployment: DeploymentEntry, shard: number, nodes: readonly NodeEntry[]): NodeEntry[] {
  const able = nodes.filter((node) => canRun(node, deployment, shard)).sort((a, b) => (a.id < b.id ? -1 : 1));
  let left = rendezvous(`${deployment.id}.${shard}`, able, ({ id }) => id);
  const chosen: NodeEntry[] = [];
  const closeness = (node: NodeEntry): number =>
    2 * chosen.filter(({ labels }) => labels.zone === node.labels.zone).length +
    chosen.filter((other) => machineOf(other) === machineOf(node)).length;
  while (chosen.length < deployment.replicas && left.length > 0) {
    const next = left.reduce((best, node) => (closeness(node) < closeness(best) ? node : best));
    chosen.push(next);
    left = left.filter((node) => node !== next);
  }
  return chosen;
}

/** Containers on one machine have different host names, so a label can name the machine. */
function machineOf({ labels, host }: NodeEntry): string {
  return labels.machine ?? host;
}

export interface Surroundings {
  readonly nodes: readonly NodeEntry[];
  /** The service's own, of any generation. */
  readonly instances: readonly InstanceEntry[];
  /** The one that it is bound to by affinity. */
  readonly handler?: DeploymentEntry;
}

/**
 * How many instances of a service each node runs. The counts differ by one at most, and the extra ones go to those that
 * have one now, so that an instance moves only when it must. Instances that start as assigned never change the answer.
 */
export function instanceCounts(
  { id, generation, placement }: DeploymentEntry,
  { nodes, instances, handler }: Surroundings,
): Map<string, number> {
  const {
    affinity,
    where = {},
    total = affinity ? 1 : Infinity,
    perNode = total === Infinity ? 1 : Infinity,
  } = placement!;
  const wanted = Object.entries(where);
  const hasLabels = ({ labels }: NodeEntry): boolean => wanted.every(([name, value]) => labels[name] === value);
  const able = affinity
    ? handler && nodesOfShard(handler, partitionOf(affinity.key, handler.shards.length), nodes)
    : nodes.filter((node) => node.service === 'handler-runner' && hasLabels(node));
  const ids = (able ?? []).map((node) => node.id);
  if (ids.length === 0) return new Map();
  const count = Math.min(total, perNode * ids.length);
  const each = Math.floor(count / ids.length);
  const withExtra = instances.filter(({ index, node }) => index >= each && ids.includes(node));
  const favoured = new Set<string>();
  const favour = (candidates: readonly string[]): void => {
    const left = (count % ids.length) - favoured.size;
    if (left === 0) return;
    const open = [...new Set(candidates)].filter((node) => !favoured.has(node)).sort();
    for (const node of rendezvous(id, open, (node) => node).slice(0, left)) favoured.add(node);
  };
  // Its own generation comes first, or an upgrade that may yet fail would pull the current instances about.
  favour(withExtra.filter((one) => one.generation === generation).map(({ node }) => node));
  favour(withExtra.map(({ node }) => node));
  favour(ids);
  return new Map((each > 0 ? ids : [...favoured]).map((node) => [node, each + Number(favoured.has(node))]));
}

export function surroundingsOf(
  catalog: Catalog,
  { id, placement }: DeploymentEntry,
  arriving: readonly DeploymentEntry[] = [],
): Surroundings {
  const known = [...arriving, ...arrivingDeployments(catalog)];
  const handler =
    placement?.affinity &&
    [...catalog.all('deployment').filter(({ phase }) => phase === 'running'), ...known].find(
      (one) => one.id === placement.affinity!.handler,
    );
  return {
    nodes: catalog.all('node'),
    instances: catalog.all('instance').filter(({ deployment }) => deployment === id),
    handler,
  };
}

/** By node: the shards that it runs, or for a service the numbers of its instances. */
export function assignmentOf(deployment: DeploymentEntry, surroundings: Surroundings): Map<string, number[]> {
  if (deployment.kind === 'service') {
    return new Map(
      [...instanceCounts(deployment, surroundings)].map(([node, count]) => [node, [...Array(count).keys()]]),
    );
  }
  const assigned = new Map<string, number[]>();
  for (const shard of deployment.shards.keys()) {
    for (const { id } of nodesOfShard(deployment, shard, surroundings.nodes))
      assigned.set(id, [...(assigned.get(id) ?? []), shard]);
  }
  return assigned;
}

export function reportKey(nodeId: string, deployment: DeploymentEntry): string {
  return `${deployment.kind} ${deployment.name} on ${nodeId}`;
}
