// What an issued token costs beside the cluster's own, in a small cluster and in one with many queues, tokens and keys.
import assert from 'node:assert/strict';
import { type Client, connect } from 'deadheat';
import { GetRecordsRequest, QueueServiceService } from '../packages/protocol/generated/deadheat/v1/queue.js';
import { UnaryCaller } from '../packages/runtime/grpc-client.js';
import type { StoreKind } from '../packages/store/url.js';
import { http, upTo } from '../test/cluster/callers.js';
import { cpuMs, printTable, type Row, timed } from './figures.js';
import { pidsOf } from './jobs.js';
import { type Rig, withCluster } from './rig.js';

const JOB = `import { defineHandler, defineQueue } from 'deadheat';
export const keep = defineHandler({
  name: 'shop.keep', inputs: [defineQueue('shop.keys')], state: () => 0, replicas: 1,
  handle(record, ctx) { ctx.state = record.value; },
});`;
/** The tokens take turns, so that warming up and the machine's mood fall on both. */
const ROUNDS = 4;

interface Caller {
  readonly token: string;
  readonly client: Client;
}

export async function tokens(store: StoreKind, sizes = [10, 500]) {
  for (const size of sizes) {
    await withCluster(store, { runners: 1 }, async (rig) => {
      const keys = 400 * size;
      const callers = [{ token: rig.local.token, client: rig.client }, await fill(rig, size, keys)];
      const { url, grpc } = rig.local;
      const lines = new Map(callers.map(({ token }) => [token, new UnaryCaller(token)]));
      const page = GetRecordsRequest.create({ queue: 'shop.records', limit: 1, from: 0 });
      const ok = async (token: string, request: string) =>
        assert.equal((await http({ url, grpc, token }, request)).status, 200);
      const cases: [string, number, (caller: Caller) => Promise<unknown>][] = [
        ['append of one record', 200, ({ client }) => client.append('shop.records', { value: 1 })],
        ['gRPC Get', 200, ({ token }) => lines.get(token)!.call(grpc, QueueServiceService.get, page, 10_000)],
        ['HTTP GET of a register', 200, ({ token }) => ok(token, 'GET /v1/state/shop.key')],
        ['connect', 5, ({ token }) => connect({ url, token }).then((client) => client.close())],
        ['all of a state', 1, async ({ client }) => assert.equal((await client.states('shop.keep')).length, keys)],
      ];
      const rows: Row[] = [];
      for (const [name, count, call] of cases) rows.push({ call: name, ...(await compare(rig, callers, count, call)) });
      printTable(`${store}, ${size} queues and tokens, ${keys.toLocaleString('en')} keys`, rows);
      for (const line of lines.values()) line.close();
      await callers[1]!.client.close();
    });
  }
}

async function fill({ client, local, deploy }: Rig, size: number, keys: number): Promise<Caller> {
  await deploy(JOB);
  await client.createQueue('shop.records');
  await client.compareAndSwap('shop.key', 0, 1);
  let token = '';
  for (const index of upTo(size)) {
    await client.createQueue(`other.${index}`);
    ({ token } = (
      await http(local, 'POST /v1/tokens', { name: `t${index}`, role: 'write', prefixes: ['shop.'] })
    ).body);
  }
  const records = upTo(keys).map((index) => ({ key: `key-${index}`, value: index }));
  for (let first = 0; first < keys; first += 10_000)
    await client.append('shop.keys', records.slice(first, first + 10_000));
  while ((await client.state('shop.keep', `key-${keys - 1}`)) === undefined);
  return { token, client: await connect({ url: local.url, token }) };
}

async function compare({ local }: Rig, callers: Caller[], count: number, call: (caller: Caller) => Promise<unknown>) {
  const pids = pidsOf({ local });
  const totals = callers.map(() => ({ ms: 0, cpu: 0 }));
  for (const round of upTo(ROUNDS + 1)) {
    for (const index of round % 2 ? [0, 1] : [1, 0]) {
      const before = cpuMs(pids);
      const { ms } = await timed(async () => {
        for (let done = 0; done < count; done++) await call(callers[index]!);
      });
      if (round === 0) continue;
      totals[index]!.ms += ms / count / ROUNDS;
      totals[index]!.cpu += (cpuMs(pids) - before) / count / ROUNDS;
    }
  }
  const [own, issued] = totals;
  return {
    'ms, own': own!.ms,
    'ms, issued': issued!.ms,
    "services' CPU ms, own": own!.cpu,
    'CPU ms, issued': issued!.cpu,
  };
}
