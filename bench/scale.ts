// What a shard costs on PostgreSQL, and how that spreads over several servers.
import { setTimeout as sleep } from 'node:timers/promises';
import type { DeploymentEntry, NodeEntry } from '../packages/client/catalog-entries.js';
import { assignmentOf } from '../packages/grid/assignment.js';
import { upTo } from '../test/cluster/callers.js';
import { startPostgres } from '../test/support/servers.js';
import { cpuMs, printTable, type Row, timed } from './figures.js';
import { counter, fill, followCounts, moduleOf, pidsOf, queueOf, recordsOf } from './jobs.js';
import { PostgresMeter } from './postgres-meter.js';
import { type Rig, withCluster } from './rig.js';

const SHARDS = 256;
const TRICKLE = { records: 300, everyMs: 10 };
const FLOOD_RECORDS = 200_000;
const SHAPE = { keys: 10_000, bytes: 70 };
const CASES = [
  { name: 'One server', servers: 1, outputPartitions: SHARDS },
  { name: 'Four servers', servers: 4, outputPartitions: SHARDS },
  { name: 'One server, and one output partition', servers: 1, outputPartitions: 1 },
];

const sum = (values: number[]) => values.reduce((total, one) => total + one, 0);

/** For each record of the work. */
async function costOf(rig: Rig, meters: PostgresMeter[], records: number, work: () => Promise<unknown>): Promise<Row> {
  const read = async () => ({
    servers: await Promise.all(meters.map(async (meter) => ({ ...(await meter.counts()), cpuMs: meter.cpuMs }))),
    runners: cpuMs(pidsOf(rig, 'runner')),
    services: cpuMs([...pidsOf(rig, 'queue'), ...pidsOf(rig, 'state')]),
  });
  const [before, { ms }, after] = [await read(), await timed(work), await read()];
  const used = (field: 'commits' | 'bytes' | 'cpuMs') =>
    after.servers.map((server, index) => server[field] - before.servers[index]![field]);
  return {
    'Records/s': (1_000 * records) / ms,
    Transactions: sum(used('commits')) / records,
    'WAL bytes': sum(used('bytes')) / records,
    'Runners, µs': (1_000 * (after.runners - before.runners)) / records,
    'Services, µs': (1_000 * (after.services - before.services)) / records,
    'PostgreSQL, µs': (1_000 * sum(used('cpuMs'))) / records,
    "The busiest server's share, %": (100 * Math.max(...used('commits'))) / sum(used('commits')),
    'Its connections': Math.max(...after.servers.map(({ connections }) => connections)),
  };
}

async function measure(rig: Rig, meters: PostgresMeter[], outputPartitions: number): Promise<Record<string, Row>> {
  const spread = (count: number) => upTo(count).map((index) => `pg${index % meters.length}`);
  const [input, output] = [
    queueOf('in', SHARDS, spread(SHARDS)),
    queueOf('out', outputPartitions, spread(outputPartitions)),
  ];
  await rig.deploy(moduleOf(counter('count', input, output, spread(SHARDS))));
  const outputs = followCounts(rig, 'out');
  const flood = () =>
    Promise.all([fill(rig, 'in', { ...SHAPE, records: FLOOD_RECORDS }), outputs.reach(FLOOD_RECORDS)]);
  const trickle = async (first: number) => {
    const sending = recordsOf(SHAPE, first, TRICKLE.records).map((record, index) =>
      sleep(index * TRICKLE.everyMs).then(() => rig.client.append('in', record)),
    );
    await Promise.all([...sending, outputs.reach(first + TRICKLE.records)]);
  };
  const flooded = await costOf(rig, meters, FLOOD_RECORDS, flood);
  // The first trickle outlasts the flood's moves of holds.
  await trickle(FLOOD_RECORDS);
  const lone = await costOf(rig, meters, TRICKLE.records, () => trickle(FLOOD_RECORDS + TRICKLE.records));
  await outputs.finish(FLOOD_RECORDS + 2 * TRICKLE.records);
  return { 'a record a step': lone, flooded };
}

/** Every runner works this out whenever a node comes or goes. */
async function assignmentMs(nodeCount: number, deployments: number, shards: number) {
  const nodes = upTo(nodeCount).map((at) => ({
    id: `runner-${at}`,
    service: 'handler-runner',
    host: `${at}`,
    labels: {},
  }));
  const { ms } = await timed(async () => {
    for (const index of upTo(deployments)) {
      const deployment = {
        id: `handler-${index}`,
        kind: 'handler',
        replicas: 2,
        shards: Array(shards).fill('default'),
      };
      assignmentOf(deployment as DeploymentEntry, { nodes: nodes as NodeEntry[], instances: [] });
    }
  });
  return ms;
}

export async function scale() {
  const rows: Row[] = [];
  for (const { name, servers: count, outputPartitions } of CASES) {
    const servers = await Promise.all(upTo(count).map(() => startPostgres()));
    const meters = await Promise.all(servers.map(({ url }) => PostgresMeter.open(url)));
    const stores = Object.fromEntries(servers.map(({ url }, index) => [`pg${index}`, url]));
    try {
      const costs = await withCluster('embedded', { stores }, (rig) => measure(rig, meters, outputPartitions));
      for (const [load, cost] of Object.entries(costs)) rows.push({ '': `${name}, ${load}`, ...cost });
    } finally {
      await Promise.all(meters.map((meter) => meter.close()));
      await Promise.all(servers.map((server) => server.stop()));
    }
  }
  printTable(`The cost of a record from producer to consumer, with ${SHARDS} racing shards on PostgreSQL`, rows);
  console.log(`Assigning 10,000 shards to 100 runners takes ${Math.round(await assignmentMs(100, 10, 1_000))} ms.\n`);
}
