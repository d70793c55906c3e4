// Sinks and effects, draining a backlog.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { StoreKind } from '../packages/store/url.js';
import { cpuMs, printTable, type Row } from './figures.js';
import { fill, moduleOf, pidsOf, queueOf, until } from './jobs.js';
import { PostgresMeter } from './postgres-meter.js';
import { type Rig, withCluster } from './rig.js';

const ROWS = 200_000;
const WEBHOOKS = 6_000;
const UPSERT = 'on conflict (key) do update set count = excluded.count';
const SINKS = [
  { name: 'A sink upserts one hot key', keys: 1, ending: UPSERT },
  { name: 'A sink upserts 1,000 keys', keys: 1_000, ending: UPSERT },
  { name: 'A sink upserts 100,000 keys', keys: 100_000, ending: UPSERT },
  { name: 'A sink inserts', keys: ROWS, ending: '' },
];

/** The rate and the CPU time after the first fifth. */
async function drain(
  rig: Rig,
  database: PostgresMeter,
  records: number,
  done: () => Promise<number> | number,
): Promise<Row> {
  const reach = async (wanted: number) => {
    let count = 0;
    await until(async () => {
      count = await done();
      return count >= wanted;
    }, 25);
    return { count, at: performance.now(), own: cpuMs(pidsOf(rig)), database: database.cpuMs };
  };
  const [warm, end] = [await reach(records / 5), await reach(records)];
  const each = (field: keyof typeof end) => (1_000 * (end[field] - warm[field])) / (end.count - warm.count);
  return {
    'Records/s': 1e6 / each('at'),
    "The cluster's CPU, µs each": each('own'),
    "PostgreSQL's CPU, µs each": each('database'),
  };
}

async function timeSink(rig: Rig, database: PostgresMeter, name: string, { keys, ending }: (typeof SINKS)[number]) {
  await rig.client.createQueue(name);
  await fill(rig, name, { records: ROWS, keys, bytes: 20 });
  await rig.deploy(
    moduleOf(`defineSink({
      name: '${name}', input: ${queueOf(name)},
      setup: [sql\`create table ${name} (key text primary key, count bigint not null)\`],
      write: ({ key, value }) => sql\`insert into ${name} values (\${key}, \${value.count}) ${ending}\`,
    })`),
  );
  const position = async () => {
    const offset = "jsonb_path_query(position, '$.cursors.*.offset')::int as offset";
    const [row] = await database.query(`select ${offset} from deadheat_positions where sink = '${name}'`);
    return row?.offset ?? 0;
  };
  const row = await drain(rig, database, ROWS, position);
  const saved = await database.query(`select count::int, count(*)::int as keys from ${name} group by 1`);
  assert.deepEqual(saved, [{ count: ROWS / keys, keys }]);
  await rig.client.undeploy(name);
  return row;
}

async function timeEffect(rig: Rig, database: PostgresMeter) {
  const heard = new Set<string>();
  const server = createServer(({ url }, response) => response.end(void heard.add(url!)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  await rig.client.createQueue('hooks');
  await fill(rig, 'hooks', { records: WEBHOOKS, keys: 1_000, bytes: 20 });
  await rig.deploy(
    moduleOf(`defineEffect({
      name: 'notify', input: ${queueOf('hooks')}, concurrency: 32,
      run: (record, ctx) => fetch('http://127.0.0.1:${(server.address() as AddressInfo).port}/' + ctx.idempotencyKey),
    })`),
  );
  const row = await drain(rig, database, WEBHOOKS, () => heard.size);
  await rig.client.undeploy('notify');
  server.close().closeAllConnections();
  assert.equal(heard.size, WEBHOOKS);
  return row;
}

export function outlets(store: StoreKind) {
  return withCluster(store, { database: true }, async (rig) => {
    const database = await PostgresMeter.open(rig.databaseUrl);
    const rows: Row[] = [];
    for (const [index, sink] of SINKS.entries())
      rows.push({ '': sink.name, ...(await timeSink(rig, database, `sink${index}`, sink)) });
    rows.push({ '': 'An effect calls `fetch`, 32 at once', ...(await timeEffect(rig, database)) });
    await database.close();
    printTable(`Sinks and effects with two replicas, ${store}`, rows);
  });
}
