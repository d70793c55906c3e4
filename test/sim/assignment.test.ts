import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { DeploymentEntry, InstanceEntry, NodeEntry } from '../../packages/client/catalog-entries.js';
import { favouriteOf, instanceCounts, nodesOfShard } from '../../packages/grid/assignment.js';
import { partitionOf } from '../../packages/protocol/partition.js';
import { nodeEntry } from './world/site.js';

const SEEDED = { seed: 1, numRuns: 300 };
const GENERATION = 2;

type Counts = ReadonlyMap<string, number>;

const anyNode = fc
  .record({
    id: fc.integer({ min: 0, max: 999 }),
    service: fc.constantFrom('handler-runner', 'handler-runner', 'handler-runner', 'gateway'),
    zone: fc.constantFrom('a', 'b', 'c'),
    host: fc.integer({ min: 0, max: 2 }),
  })
  .map(({ id, service, zone, host }) => nodeEntry(`node-${id}`, service, { labels: { zone }, host: `${zone}${host}` }));
const anyNodes = fc.oneof(
  ...[5, 50].map((maxLength) =>
    fc.uniqueArray(anyNode, { selector: ({ id }) => id, minLength: 1, maxLength, size: 'max' }),
  ),
);
const twoOrders = anyNodes.chain((nodes) =>
  fc.tuple(fc.constant(nodes), fc.shuffledSubarray(nodes, { minLength: nodes.length })),
);
const anyPlacement = fc.record(
  {
    total: fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 120 })),
    perNode: fc.integer({ min: 1, max: 4 }),
    where: fc.constant({ zone: 'a' }),
  },
  { requiredKeys: [] },
);
const anyService = fc
  .record({ id: fc.uuid(), placement: anyPlacement })
  .map((own) => ({ ...own, kind: 'service', generation: GENERATION }) as DeploymentEntry);
const anyHandler = fc
  .record({ id: fc.uuid(), replicas: fc.integer({ min: 1, max: 4 }) })
  .map((own) => ({ ...own, kind: 'handler', shards: Array(8).fill('default') }) as unknown as DeploymentEntry);

const sum = (values: Iterable<number>) => [...values].reduce((total, value) => total + value, 0);
const isRunner = ({ service }: NodeEntry) => service === 'handler-runner';

function instancesOf(counts: Counts, generation = GENERATION): InstanceEntry[] {
  return [...counts].flatMap(([node, count]) =>
    Array.from({ length: count }, (_, index) => ({ deployment: '', generation, node, index, epoch: 1, ready: true })),
  );
}

function countsOf(service: DeploymentEntry, nodes: readonly NodeEntry[], instances: readonly InstanceEntry[] = []) {
  return instanceCounts(service, { nodes, instances });
}

describe("a service's instances", () => {
  /** Held by nodes that need not be those that the hash prefers, as after a long history. */
  const settled = (service: DeploymentEntry, nodes: readonly NodeEntry[]) =>
    countsOf({ ...service, id: 'other' }, nodes);

  test('are as many as asked for and as fit, on eligible nodes, and spread evenly whatever ran before', () => {
    fc.assert(
      fc.property(anyService, anyService, anyNodes, (service, earlier, nodes) => {
        const { total, perNode = total ?? 1, where } = service.placement!;
        const eligible = nodes.filter((node) => isRunner(node) && (!where || node.labels.zone === where.zone));
        const counts = countsOf(service, nodes, instancesOf(countsOf(earlier, nodes)));
        const spread = eligible.map(({ id }) => counts.get(id) ?? 0);

        expect(sum(spread)).toBe(Math.min(total ?? Infinity, perNode * eligible.length));
        expect(sum(counts.values())).toBe(sum(spread));
        expect(Math.max(...spread)).toBeLessThanOrEqual(Math.min(perNode, Math.min(...spread) + 1));
      }),
      SEEDED,
    );
  });

  test('do not depend on the order of nodes or instances', () => {
    fc.assert(
      fc.property(anyService, anyService, twoOrders, (service, earlier, [nodes, shuffled]) => {
        const instances = instancesOf(countsOf(earlier, nodes));
        expect(countsOf(service, shuffled, instances.toReversed())).toEqual(countsOf(service, nodes, instances));
      }),
      SEEDED,
    );
  });

  test('keep their places while they start, in whatever order', () => {
    fc.assert(
      fc.property(anyService, anyNodes, fc.infiniteStream(fc.boolean()), (service, nodes, coins) => {
        const counts = countsOf(service, nodes);
        const started = instancesOf(counts).filter(() => coins.next().value);
        expect(countsOf(service, nodes, started)).toEqual(counts);
      }),
      SEEDED,
    );
  });

  test('stay put beside those of a pending upgrade, and an upgrade to the same placement takes their nodes', () => {
    fc.assert(
      fc.property(anyService, anyService, anyNodes, (service, upgrade, nodes) => {
        const counts = settled(service, nodes);
        const pending = instancesOf(countsOf(upgrade, nodes), GENERATION + 1);
        expect(countsOf(service, nodes, [...instancesOf(counts), ...pending])).toEqual(counts);
        expect(countsOf({ ...service, generation: GENERATION + 1 }, nodes, instancesOf(counts))).toEqual(counts);
      }),
      SEEDED,
    );
  });

  test('move only to a node that joins, and only as many as an even spread needs', () => {
    fc.assert(
      fc.property(anyService, anyNodes, (service, nodes) => {
        const before = settled(service, nodes.slice(1));
        const after = countsOf(service, nodes, instancesOf(before));
        const others = nodes.slice(1).map(({ id }) => ({ had: before.get(id) ?? 0, has: after.get(id) ?? 0 }));

        expect(others.filter(({ had, has }) => has > had)).toEqual([]);
        // Giving one back would leave the newcomer two behind.
        const newcomer = after.get(nodes[0]!.id) ?? 0;
        expect(others.filter(({ had, has }) => has < had && has < newcomer)).toEqual([]);
      }),
      SEEDED,
    );
  });

  test('move only from a node that leaves', () => {
    fc.assert(
      fc.property(anyService, anyNodes, (service, nodes) => {
        const before = settled(service, nodes);
        const after = countsOf(service, nodes.slice(1), instancesOf(before));
        expect(nodes.slice(1).filter(({ id }) => (after.get(id) ?? 0) < (before.get(id) ?? 0))).toEqual([]);
      }),
      SEEDED,
    );
  });

  test("with affinity are one, on a node of the key's shard, and stay while that node has it", () => {
    fc.assert(
      fc.property(anyHandler, anyService, anyNodes, fc.string(), (handler, unbound, nodes, key) => {
        const service = { ...unbound, placement: { affinity: { handler: handler.id, key } } };
        const twins = nodesOfShard(handler, partitionOf(key, handler.shards.length), nodes);
        const places = twins.map(({ id }) => new Map([[id, 1]]));
        fc.pre(places.length > 0);

        expect(places).toContainEqual(instanceCounts(service, { nodes, handler, instances: [] }));
        for (const place of places)
          expect(instanceCounts(service, { nodes, handler, instances: instancesOf(place) })).toEqual(place);
      }),
      SEEDED,
    );
  });
});

describe("a shard's twins", () => {
  const traits = [({ id }: NodeEntry) => id, ({ labels }: NodeEntry) => labels.zone];

  test('are on as many runners and zones as they can be', () => {
    fc.assert(
      fc.property(anyHandler, anyNodes, (handler, nodes) => {
        const [twins, runners] = [nodesOfShard(handler, 0, nodes), nodes.filter(isRunner)];
        expect(twins).toHaveLength(Math.min(handler.replicas, runners.length));
        expect(runners).toEqual(expect.arrayContaining(twins));
        for (const trait of traits)
          expect(new Set(twins.map(trait)).size).toBe(Math.min(twins.length, new Set(runners.map(trait)).size));
      }),
      SEEDED,
    );
  });

  test('are on as many hosts as they can be, where there are no zones', () => {
    fc.assert(
      fc.property(anyHandler, anyNodes, (handler, nodes) => {
        const runners = nodes.filter(isRunner).map((node) => ({ ...node, labels: {} }));
        const hostsOf = (some: NodeEntry[]) => new Set(some.map(({ host }) => host)).size;
        expect(hostsOf(nodesOfShard(handler, 0, runners))).toBe(Math.min(handler.replicas, hostsOf(runners)));
      }),
      SEEDED,
    );
  });

  test('do not depend on the order of nodes', () => {
    fc.assert(
      fc.property(anyHandler, twoOrders, (handler, [nodes, shuffled]) => {
        expect(nodesOfShard(handler, 0, shuffled)).toEqual(nodesOfShard(handler, 0, nodes));
      }),
      SEEDED,
    );
  });

  test('change only by the node that joins or leaves, and the one whose place it takes', () => {
    fc.assert(
      fc.property(anyHandler, anyNodes, (handler, nodes) => {
        for (const shard of handler.shards.keys()) {
          const without = nodesOfShard(handler, shard, nodes.slice(1));
          const arrivals = nodesOfShard(handler, shard, nodes).filter((node) => !without.includes(node));
          expect([[], [nodes[0]]]).toContainEqual(arrivals);
        }
      }),
      SEEDED,
    );
  });

  test('fall on all runners about equally, over many shards', () => {
    const runners = Array.from({ length: 10 }, (_, n) => nodeEntry(`runner-${n}`, 'handler-runner'));
    fc.assert(
      fc.property(anyHandler, (handler) => {
        const placed = Array.from({ length: 1_000 }, (_, shard) => nodesOfShard(handler, shard, runners)).flat();
        for (const runner of runners) {
          const share = placed.filter((node) => node === runner).length / placed.length;
          expect(Math.abs(share - 0.1)).toBeLessThan(0.04);
        }
      }),
      { ...SEEDED, numRuns: 5 },
    );
  });
});

test('two runners are each the favourite for half of the shards', () => {
  fc.assert(
    fc.property(anyHandler, (handler) => {
      const nodes = ['b', 'a'].map((id) => nodeEntry(id, 'handler-runner'));
      const favourites = handler.shards.map((_, shard) => favouriteOf({ ...handler, replicas: 2 }, shard, nodes));
      expect(favourites.sort().join('')).toBe('aaaabbbb');
    }),
    SEEDED,
  );
});
