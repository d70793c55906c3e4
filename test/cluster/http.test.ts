import { Validator } from '@seriousme/openapi-schema-validator';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openConnection } from '../../packages/client/connection.js';
import { ReplicaServiceService } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { partitionOf } from '../../packages/protocol/partition.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { all, upTo } from './callers.js';
import { DocumentedHttp } from './documented-http.js';
import { countingJob } from './jobs.js';

let cluster: TestCluster;
let api: DocumentedHttp;

beforeAll(async () => {
  cluster = await startCluster({ runners: 1 });
  api = await DocumentedHttp.open(cluster.local);
});
afterAll(() => cluster.stop());

const problem = (status: number, code: string, detail = /./) => ({
  status,
  body: { type: `urn:deadheat:error:${code}`, status, code, detail: expect.stringMatching(detail) },
});
const put = (queue: string, values: Record<string, unknown>) =>
  api.ok(`POST /v1/queues/${queue}/records`, {
    records: Object.entries(values).map(([key, value]) => ({ key, value })),
  });
const valuesOf = ({ data }: { data: { value: unknown }[] }) => data.map(({ value }) => value);

async function everyPage(path: string) {
  const pages = [await api.ok(`GET ${path}`)];
  while (pages.at(-1).cursor) pages.push(await api.ok(`GET ${path}&cursor=${pages.at(-1).cursor}`));
  return pages.map(({ entries }) => entries.map(({ key }: { key: string }) => key));
}

describe('a queue', () => {
  test('is made, altered, cleaned, described and deleted', async () => {
    const settings = { name: 'life', partitions: 1, segmentRecords: 2 };
    expect(await api.ask('POST /v1/queues', settings)).toMatchObject({ status: 201, body: { name: 'life' } });
    expect(await api.ask('POST /v1/queues', settings)).toMatchObject(problem(409, 'QUEUE_EXISTS'));
    expect(await api.ok('GET /v1/queues')).toEqual({ names: ['life'] });
    for (const values of [{ a: 1, b: 1 }, { a: 2, b: null }, { c: 1 }]) await put('life', values);

    const compact = { cleanup: 'compact' };
    expect(await api.ask('PATCH /v1/queues/life', compact)).toMatchObject(problem(409, 'CONFIRMATION_NEEDED', /2 rec/));
    expect(await api.ok('PATCH /v1/queues/life?confirm=true', compact)).toMatchObject({
      settings: { cleanup: ['compact'] },
    });
    await api.ok('POST /v1/queues/life/clean');
    expect(await api.ok('GET /v1/queues/life?scan=true&partition=0')).toMatchObject({
      records: 3,
      partitions: [{ keys: 2, tombstones: [{ key: 'b', offset: 3 }] }],
    });
    const browse = (from: number) => api.ok(`GET /v1/queues/life/partitions/0/records?browse=true&from=${from}`);
    expect([await browse(3), await browse(99)]).toMatchObject([{ records: [{ key: 'b' }, { key: 'c' }] }, { next: 5 }]);
    const read = (from: string) => api.ok(`GET /v1/queues/life/partitions/0/records?from=${from}`);
    expect([await read('earliest'), await read('latest')]).toMatchObject([
      { records: { length: 3 } },
      { records: [], next: 5 },
    ]);

    const push = () => api.ask('PUT /v1/queues/life/partitions/0/records/5', { records: [{ key: 'd', value: 1 }] });
    expect([await push(), await push()]).toMatchObject([{ status: 200 }, problem(409, 'OFFSET_TAKEN')]);
    expect(await api.ask('DELETE /v1/queues/life')).toMatchObject(problem(409, 'CONFIRMATION_NEEDED', /confirm=true/));
    await api.ok('DELETE /v1/queues/life?confirm=true');
    expect(await api.ask('GET /v1/queues/life')).toMatchObject(problem(404, 'QUEUE_NOT_FOUND'));
  });

  test('is read as a table, by key, by prefix and in pages', async () => {
    await api.ok('POST /v1/queues', { name: 'table', partitions: 3, codec: 'bytes' });
    const longest = '€'.repeat(5_461);
    await put('table', { b2: 'AA==', a: 'AA==', b1: 'AA==', gone: 'AA==', [longest]: 'AA==', '': 'AA==' });
    await put('table', { gone: null, a: 'AQI=' });
    expect(await everyPage('/v1/queues/table/table?limit=2')).toEqual([['', 'a'], ['b1', 'b2'], [longest]]);
    expect(await everyPage('/v1/queues/table/table?prefix=b')).toEqual([['b1', 'b2']]);
    const get = async (key: string) => (await api.ok(`GET /v1/queues/table/table?key=${key}`)).entries;
    expect([await get('a'), await get('gone')]).toEqual([[{ key: 'a', value: 'AQI=' }], []]);
    expect(await get(longest)).toHaveLength(1);
  });

  test.each([
    ['POST /v1/queues', { name: 'x', partition: 2 }, /"partition"/],
    ['POST /v1/queues', { name: 'x', retention: 'soon' }, /"retention" must be a duration/],
    ['POST /v1/queues', { name: '../x' }, /can't name a queue/],
    ['DELETE /v1/queues/table?confirm=yes', undefined, /confirm/],
    ['GET /v1/queues/table?scan=true&partition=3', undefined, /partitions 0 to 2/],
    ['GET /v1/queues/table/table?limit=0', undefined, /from 1 to 10000/],
    ['GET /v1/queues/table/table?cursor=x', undefined, /not a cursor/],
    ['GET /v1/queues/table/table?key=a&prefix=a', undefined, /either `key`/],
    ['GET /v1/queues/table/events?from=0&since=0', undefined, /either `from`/],
    ['POST /v1/queues/table/groups/-/events', undefined, /can't name a group/],
    ['POST /v1/queues/table/groups/g/commit', { receipt: '1' }, /no receipt/],
    ['POST /v1/queues/table/groups/g/seek', { to: 'start' }, /"earliest"/],
  ])('refuses %s %j', async (request, body, detail) => {
    expect(await api.ask(request, body)).toMatchObject(problem(400, 'INVALID_ARGUMENT', detail));
  });
});

describe('events', () => {
  test('follow every partition, and resume after the last one that was read', async () => {
    await cluster.client.createQueue('feed', { partitions: 3 });
    await put('feed', { old: 'old' });
    const latest = await api.events('GET /v1/queues/feed/events?from=latest');
    const start = await latest.next();
    expect(start).toMatchObject({ event: 'records', data: [] });
    const forged = 'x\n\nevent: problem\ndata: {}\r\r';
    await put('feed', { a: forged });
    const first = await latest.next();
    expect(valuesOf(first)).toEqual([forged]);
    latest.close();

    await put('feed', { b: 2, c: 3, d: 4 });
    const after = async ({ id }: { id?: string }) => {
      const rest = await api.events('GET /v1/queues/feed/events?from=latest&follow=false', { 'last-event-id': id });
      const events = await all(rest.events);
      expect(events.pop()).toMatchObject({ event: 'end' });
      return events.flatMap(valuesOf).sort();
    };
    expect([await after(first), await after(start)]).toEqual([
      [2, 3, 4],
      [2, 3, 4, forged],
    ]);
    const resume = (query: string) => api.ask(`GET /v1/queues/${query}`, undefined, { 'last-event-id': first.id });
    expect(await resume('feed/events?partition=1')).toMatchObject(problem(400, 'INVALID_ARGUMENT', /same partitions/));
    expect(await resume('table/events')).toMatchObject(problem(410, 'RESYNC'));
  });

  test('end with a problem when the queue is deleted', async () => {
    const { events, next } = await api.events('GET /v1/queues/feed/events?from=latest');
    await next();
    await cluster.client.deleteQueue('feed', { confirm: true });
    expect(await all(events)).toMatchObject([{ event: 'problem', data: { code: 'LOG_DELETED', status: 404 } }]);
  });

  test('are not read ahead for a reader that has stalled', async () => {
    await cluster.client.createQueue('stalled', { segmentRecords: 1 });
    const value = 'x'.repeat(1_000_000);
    const { events, next } = await api.events('GET /v1/queues/stalled/events');
    await next();
    for (const _ of upTo(48)) await cluster.client.append('stalled', { value });
    // What the gateway had not taken by now is lost to this reader, which is told so.
    await cluster.client.alterQueue('stalled', { retentionBytes: 1 }, { confirm: true });
    await cluster.client.cleanQueue('stalled');
    const read = await all(events);
    expect(read.pop()).toMatchObject({ event: 'problem', data: { code: 'RECORDS_EXPIRED' } });
    expect(read.length).toBeLessThan(40);
  });

  test("give a group's records again until they are committed, and no commit undoes a seek", async () => {
    await cluster.client.createQueue('work');
    await put('work', { a: 1, b: 2 });
    const path = '/v1/queues/work/groups/crew';
    const join = async () => {
      const member = await api.events(`POST ${path}/events`);
      expect(await member.next()).toMatchObject({ event: 'start' });
      return member;
    };
    const groups = async () => (await api.ok('GET /v1/groups?queue=work')).groups;
    const leaver = await join();
    expect(valuesOf(await leaver.next())).toEqual([1, 2]);
    leaver.close();
    await expect.poll(groups).toMatchObject([{ name: 'crew', members: 0, lag: 2 }]);

    const member = await join();
    const again = await member.next();
    expect(valuesOf(again)).toEqual([1, 2]);
    await put('work', { c: 3 });
    expect(await api.ok(`POST ${path}/commit`, { receipt: again.id })).toEqual({ committed: true });
    const third = await member.next();
    expect([valuesOf(third), await groups()]).toMatchObject([[3], [{ members: 1, lag: 1 }]]);

    await api.ok(`POST ${path}/seek`, { to: 1 });
    expect(await api.ok(`POST ${path}/commit`, { receipt: third.id })).toEqual({ committed: false });
    expect(valuesOf(await member.next())).toEqual([2, 3]);
    expect(await api.ask(`DELETE ${path}`)).toMatchObject(problem(409, 'GROUP_IN_USE'));
    member.close();
    await expect.poll(groups).toMatchObject([{ members: 0, lag: 2 }]);
    await api.ok(`DELETE ${path}`);
    expect(await groups()).toEqual([]);
  });

  test('follow a register', async () => {
    const { next } = await api.events('GET /v1/state/watched/events');
    expect((await next()).data).toEqual({ version: 0 });
    await api.ok('PUT /v1/state/watched', { n: 1 }, { 'if-none-match': '*' });
    expect([(await next()).data, await api.ok('GET /v1/state/watched')]).toEqual([
      { version: 1, value: { n: 1 } },
      { n: 1 },
    ]);
  });
});

describe('a deployment', () => {
  const deploy = (source: string, headers = {}) =>
    api.ask('POST /v1/deployments', { module: 'job.ts', source }, headers);

  test('is made from source, and its state is read', async () => {
    const first = await deploy(countingJob('job', { partitions: 2 }), { 'idempotency-key': 'k' });
    expect(first.body).toMatchObject({ deployments: [{ name: 'job', changed: true }] });
    expect(await deploy(countingJob('job', { partitions: 2 }), { 'idempotency-key': 'k' })).toEqual(first);
    await put('job-in', { 'b/2': 0, 'b/1': 0, a: 0 });
    await cluster.client.append('job-in', [{ key: 'a', value: 0 }, { value: 0 }]);
    await expect.poll(() => api.ok('GET /v1/deployments/job')).toMatchObject({ shards: [{ lag: 0 }, { lag: 0 }] });

    const state = '/v1/deployments/job/state';
    expect(await everyPage(`${state}?limit=3`)).toEqual([['a', 'b/1', 'b/2'], [null]]);
    expect(await everyPage(`${state}?prefix=b/&limit=1`)).toEqual([['b/1'], ['b/2']]);
    expect(await api.ok(`GET ${state}?key=a`)).toMatchObject({ entries: [{ key: 'a', state: 2 }] });
    expect(await api.ok(`GET ${state}?key=b`)).toEqual({ entries: [] });
    const { entries } = await api.ok(`GET ${state}?prefix=b`);
    expect(await cluster.client.states('job', { prefix: 'b' })).toEqual(entries);
    expect(await cluster.client.statePage('job', { prefix: 'b' })).toEqual({ entries });
  });

  test('has its latest state read from a replica when that is large, and from the store when it is paused', async () => {
    const { client } = cluster;
    await client.append(
      'job-in',
      upTo(400).map((index) => ({ key: `${index}`.padEnd(1_000), value: 0 })),
    );
    await expect.poll(() => api.ok('GET /v1/deployments/job')).toMatchObject({ shards: [{ lag: 0 }, { lag: 0 }] });
    const { cluster: inside, gateway } = await openConnection(cluster.local);
    onTestFinished(() => inside.close());
    const request = {
      deployment: inside.catalog.get('deployment', 'job')!.id,
      shard: partitionOf('b/1', 2),
      key: 'b/1',
    };
    const fromReplica = (version: number) => gateway.grid(ReplicaServiceService.getState, { ...request, version });
    expect([await fromReplica(1), await fromReplica(1_000_000)]).toEqual([
      { known: true, state: '1' },
      { known: false },
    ]);

    const read = async (key: string) => [
      await client.state('job', key),
      (await api.ok(`GET /v1/deployments/job/state/${encodeURIComponent(key)}`)).state,
    ];
    expect([...(await read('b/1')), ...(await read('b'))]).toEqual([1, 1, undefined, undefined]);
    await client.pause('job');
    expect([await fromReplica(1), await read('a')]).toEqual([{ known: false }, [2, 2]]);
    await client.resume('job');
  });

  test("can't import the gateway's files", async () => {
    for (const path of ['./package.json', new URL('../../package.json', import.meta.url).pathname, 'zod'])
      expect(await deploy(`export * from '${path}';`)).toMatchObject(problem(400, 'INVALID_MODULE', /not resolve/));
  });

  test('is upgraded, rolled back, paused, renamed and undeployed', async () => {
    const echo = `import { defineService } from 'deadheat';
export const echo = defineService({ name: 'echo', start: () => ({ say: (text: string) => text }) });`;
    await deploy(countingJob('job', { partitions: 2 }) + echo);
    expect(await api.ok('POST /v1/services/echo/say', ['hi'])).toEqual({ result: 'hi' });
    await api.ok('POST /v1/deployments/job/rollback');
    const { versions } = await api.ok('GET /v1/deployments/job/versions');
    expect(versions).toMatchObject([{ version: 1 }, { version: 2 }, { hash: versions[0].hash, module: 'job.ts' }]);

    expect(await api.ok('POST /v1/deployments/job/pause')).toEqual({ changed: ['job'] });
    expect(await api.ok('POST /v1/cluster/pause')).toEqual({ changed: ['echo'] });
    expect(await api.ask('POST /v1/deployments/job/resume')).toMatchObject(problem(409, 'NOT_RUNNING', /then resume/));
    expect(await api.ok('POST /v1/cluster/resume')).toEqual({ changed: ['echo'] });
    expect(await api.ok('POST /v1/deployments/job/resume')).toEqual({ changed: ['job'] });

    await api.ok('POST /v1/deployments/job/rename', { newName: 'tally' });
    expect(await api.ask('GET /v1/deployments/job')).toMatchObject(problem(404, 'DEPLOYMENT_NOT_FOUND', /echo, tally/));
    await api.ok('GET /v1/deployments/tally/race');
    await api.ok('GET /v1/status');
    await api.ok('DELETE /v1/deployments/tally?purge=true');
    expect(await api.ok('GET /v1/deployments')).toMatchObject({ deployments: [{ name: 'echo' }] });
  });
});

describe('the OpenAPI document', () => {
  test('is valid, and names each operation once', async () => {
    expect(await new Validator().validate(structuredClone(api.document))).toEqual({ valid: true });
    const ids = api.operations.map(({ operationId }) => operationId);
    expect(new Set(ids.filter(Boolean)).size).toBe(ids.length);
  });

  test('has told the truth of every operation', async () => {
    for (const path of ['/healthz', '/readyz', '/metrics', '/openapi.json', '/v1/cluster']) await api.ok(`GET ${path}`);
    await api.ok('POST /console/pass');
    // orders.test.ts, move.test.ts and access/roles.test.ts check these in the same way.
    const unused = api.operations.map(({ operationId }) => operationId).filter((id) => !api.used.has(id));
    expect(unused).toEqual([
      'skip',
      'reset',
      'redrive',
      'recover',
      'move',
      'listBackends',
      'retireBackend',
      'reopenBackend',
      'listTokens',
      'createToken',
      'rotateToken',
      'revokeToken',
    ]);
  });
});
