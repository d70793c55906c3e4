import type { DeploymentEntry, NodeEntry } from '../client/catalog-entries.js';
import { rendezvous } from '../protocol/partition.js';

export function canRun(node: NodeEntry, { kind, shards }: DeploymentEntry, shard: number): boolean {
  if (kind === 'handler') return node.service === 'handler-runner';
  return node.service === 'db-sink' && node.databases!.includes(shards[shard]!);
}

/**
 * The nodes that run a shard. Every node works this out for itself from the catalog, and gets the same answer.
 * Twins never share a node, and share a zone or a host only when they must.
 */
export function nodesOfShard(deployment: DeploymentEntry, shard: number, nodes: readonly NodeEntry[]): NodeEntry[] {
  const able = nodes.filter((node) => canRun(node, deployment, shard)).sort((a, b) => (a.id < b.id ? -1 : 1));
  let left = rendezvous(`${deployment.id}.${shard}`, able, ({ id }) => id);
  const chosen: NodeEntry[] = [];
  const closeness = (node: NodeEntry): number =>
    2 * chosen.filter(({ labels }) => labels.zone === node.labels.zone).length +
    chosen.filter(({ host }) => host === node.host).length;
  while (chosen.length < deployment.replicas && left.length > 0) {
    const next = left.reduce((best, node) => (closeness(node) < closeness(best) ? node : best));
    chosen.push(next);
    left = left.filter((node) => node !== next);
  }
  return chosen;
}

export function shardsOfNode(deployment: DeploymentEntry, nodeId: string, nodes: readonly NodeEntry[]): number[] {
  return [...deployment.shards.keys()].filter((shard) =>
    nodesOfShard(deployment, shard, nodes).some(({ id }) => id === nodeId),
  );
}

export function reportKey(nodeId: string, deployment: DeploymentEntry): string {
  return `${deployment.kind} ${deployment.name} on ${nodeId}`;
}
