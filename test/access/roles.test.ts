import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { CATALOG_LOG } from '../../packages/client/catalog.js';
import { groupsLog, holdNameOf, partitionLogs, stateLogs } from '../../packages/client/catalog-entries.js';
import { type Connection, openConnection } from '../../packages/client/connection.js';
import { registerLog } from '../../packages/client/named-registers.js';
import { encodeSwap } from '../../packages/client/register.js';
import { BatchBuilder, pack } from '../../packages/protocol/batch-builder.js';
import { FORMATS } from '../../packages/protocol/formats.js';
import { LogRead, type LogRef, type Page, Pin } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { GetRecordsRequest, QueueServiceService } from '../../packages/protocol/generated/deadheat/v1/queue.js';
import { StateServiceService, WatchRequest } from '../../packages/protocol/generated/deadheat/v1/state.js';
import { REGISTER_POLICY } from '../../packages/protocol/policy.js';
import { all, deploymentStatus, grpcStream, http, valuesIn } from '../cluster/callers.js';
import { DocumentedHttp } from '../cluster/documented-http.js';
import { countingJob } from '../cluster/jobs.js';
import { runCli, writeModule } from '../support/cluster.js';
import { exchange, openStage, type Stage } from './stage.js';

let stage: Stage;
let inside: Connection['cluster'];
/** The shop's tokens. */
const shop = { read: '', write: '', admin: '' };

const denial = (message: RegExp) => ({ code: 'PERMISSION_DENIED', message: expect.stringMatching(message) });
const queueNamed = (name: string) => inside.catalog.get('queue', name)!;
const deploymentNamed = (name: string) => inside.catalog.get('deployment', name)!;

beforeAll(async () => {
  stage = await openStage({ stores: { other: 'embedded' } });
  inside = (await openConnection(stage.local)).cluster;
  for (const role of ['read', 'write', 'admin'] as const) shop[role] = await stage.issue(role, role, ['shop.']);
});

afterAll(() => {
  inside?.close();
  return stage?.stop();
});

describe.each([false, true])('the client, with viaGateway %s,', (viaGateway) => {
  const name = `shop.${viaGateway}`;
  const as = (role: keyof typeof shop) => stage.connectWith(shop[role], { viaGateway });

  test('does all that its role allows', async () => {
    const [reader, writer, admin] = await Promise.all([as('read'), as('write'), as('admin')]);
    await admin.createQueue(name, { partitions: 2, cleanup: 'compact' });
    await admin.alterQueue(name, { segmentRecords: 10 });
    expect(await reader.describeQueue(name, { scan: true })).toMatchObject({ settings: { segmentRecords: 10 } });

    const [first] = await writer.append(name, { key: 'a', value: 1 });
    const once = () => writer.append(name, { key: 'a', value: 2 }, { idempotencyKey: 'k' });
    expect(await once()).toEqual(await once());
    const records = [{ key: 'a', value: 2 }];
    await http(stage.at(shop.write), `POST /v1/queues/${name}/records`, { records }, { 'idempotency-key': 'k' });
    const push = { key: 'a', value: 3 };
    expect(await writer.pushAt(name, { ...first!, offset: 2 }, push, { idempotencyKey: 'p' })).toMatchObject({
      end: 3,
    });
    expect(await valuesIn(reader, name)).toEqual([1, 2, 3]);
    expect((await reader.table(name)).get('a')).toBe(3);

    expect(await all(reader.consume(name, { group: 'read.own' }))).toHaveLength(3);
    expect(await all(reader.consume(name, { group: 'read.own' }))).toHaveLength(0);
    await writer.seekGroup(name, 'shop.group', 'latest');
    expect(await reader.listGroups(name)).toMatchObject([{ name: 'read.own' }, { name: 'shop.group', lag: 0 }]);
    await writer.deleteGroup(name, 'shop.group');

    const watching = reader.watchRegister(name);
    const seen = watching.next();
    expect(await writer.compareAndSwap(name, 0, 'set')).toEqual({ swapped: true, version: 1 });
    expect([(await seen).value, await reader.getRegister(name)]).toEqual(Array(2).fill({ version: 1, value: 'set' }));
    await watching.return(undefined);

    await writer.append('shop.in', { key: name, value: 0 });
    await expect.poll(() => reader.state('shop.count', name)).toBe(1);
    expect(await reader.states('shop.count', { prefix: name })).toMatchObject([{ key: name, state: 1 }]);
    expect(await reader.history('shop.count')).toHaveLength(1);
    expect(await writer.call('shop.echo', 'say', ['hi'])).toBe('hi');

    const order = { shard: first!.partition, to: 'other' };
    expect(await admin.move('queue', name, order)).toMatchObject({ ...order, from: 'default' });
    expect(await once()).toMatchObject([{ offset: 1 }]);
    expect(await valuesIn(reader, name)).toEqual([1, 2, 3]);
    await admin.cleanQueue(name);
    await expect(admin.deleteQueue(name)).rejects.toMatchObject({ code: 'CONFIRMATION_NEEDED' });
    await admin.deleteQueue(name, { confirm: true });
    await expect(writer.append(name, { value: 1 })).rejects.toMatchObject({ code: 'QUEUE_NOT_FOUND' });
  });

  test('is told which role or prefix it lacks', async () => {
    const [reader, writer, admin] = await Promise.all([as('read'), as('write'), as('admin')]);
    const refusals: [() => Promise<unknown>, RegExp][] = [
      [() => reader.append('shop.in', { value: 1 }), /Token read has the role read.* the role write/],
      [() => reader.compareAndSwap('shop.key', 0, 1), /the role write/],
      [() => reader.call('shop.echo', 'say'), /the role write/],
      [() => all(reader.consume('shop.in', { group: 'shop.group' })), /the role write.*own groups are read and/],
      [() => writer.createQueue('shop.new'), /the role admin/],
      [() => writer.pause('shop.count'), /the role admin/],
      [() => writer.append('bank.in', { value: 1 }), /start with "shop.", and queue "bank.in" is outside/],
      [() => writer.append('bank.none', { value: 1 }), /queue "bank.none" is outside/],
      [() => writer.getRegister('bank.key'), /register "bank.key" is outside/],
      [() => writer.getRegister('deadheat/loads/bank.in'), /queue "bank.in" is outside/],
      [() => writer.state('bank.audit', 'a'), /deployment "bank.audit" is outside/],
      [() => writer.call('bank.echo', 'say'), /"bank.echo" is outside/],
      [() => writer.seekGroup('shop.in', 'bank.group', 0), /a prefix that covers group "bank.group"/],
      [() => admin.createQueue('bank.new'), /queue "bank.new" is outside/],
      [() => admin.rename('shop.count', 'bank.count'), /"bank.count" is outside/],
      [() => admin.pause('shop.bridge'), /a queue or service that shop.bridge is tied to is outside/],
      [() => admin.pause({ all: true }), /is outside/],
      [() => admin.deploy(writeModule(countingJob('shop.job'))), /an admin token without prefixes/],
    ];
    for (const [attempt, message] of refusals) await expect(attempt()).rejects.toMatchObject(denial(message));
  });
});

test('an admin without prefixes deploys, and retires a backend', async () => {
  const admin = await stage.connectWith(await stage.issue('operator', 'admin'));
  await admin.deploy(writeModule(countingJob('job')));
  await admin.append('job-in', { value: 0 });
  await expect.poll(() => valuesIn(admin, 'job-out')).toEqual([1]);
  await admin.undeploy('job', { purge: true });
  await admin.retireBackend('other');
  expect(await admin.listBackends()).toMatchObject([{ retired: false }, { name: 'other', retired: true }]);
  await admin.reopenBackend('other');
});

test("an admin of the shop can't pose as a shard, or disturb another's hold, group or idempotency key", async () => {
  await stage.client.seekGroup('shop.in', 'bank.group', 0);
  const send = exchange(stage.local.grpc, shop.admin);
  const { id: shard } = deploymentNamed('shop.count');
  const [input, output] = ['shop.in', 'shop.out'].map((name) => partitionLogs(queueNamed(name))[0]!);
  const roster = groupsLog(queueNamed('shop.in'));
  const batchOf = (watermark?: number, lateness = 0) => {
    const builder = new BatchBuilder(true);
    builder.add(pack('a', '1', Date.now()), lateness);
    return builder.finish({ watermark });
  };
  const write = (writer: string, batch = batchOf()) => ({
    ...{ token: { writer, sequence: 1, pinned: false }, batch },
    ...{ checksum: 0, offset: 0, after: 0 },
  });
  const hold = (name: string, $case: string, value: unknown) => ({ name, epoch: 0, change: { $case, value } });
  const pin = (queue: string, writer: string) => Pin.create({ key: `${queueNamed(queue).id} key`, writer });
  const swap = (key: string, text: string, format: number = FORMATS.roster) =>
    write('mine', encodeSwap(Buffer.of(format), [[key, text]]));

  const attempts: [LogRef, string, object, RegExp][] = [
    [output!, 'append', write(`${shard}.0`), /as a handler's shard/],
    [output!, 'push', write(`${shard}.0`), /as a handler's shard/],
    [output!, 'append', { ...write('mine'), after: undefined }, /no `after`/],
    [output!, 'append', write('mine', batchOf(Date.now())), /watermark/],
    [output!, 'append', write('mine', batchOf(undefined, 5)), /lateness/],
    [output!, 'pin', pin('shop.out', shard), /as a handler's shard/],
    [output!, 'pin', pin('shop.out', `${shard}.0`), /as a handler's shard/],
    [output!, 'pin', pin('bank.in', 'mine'), /through another/],
    [input!, 'hold', hold(holdNameOf(deploymentNamed('shop.count')), 'release', {}), /deployment's hold/],
    [input!, 'hold', hold('group bank.group', 'move', { offset: 1 }), /covers group "bank.group"/],
    [input!, 'hold', hold('group administration', 'take', 0), /covers group/],
    [roster, 'push', swap('bank.group/me', '{"at":1,"partitions":[0]}'), /covers group "bank.group"/],
    [roster, 'create', { ...REGISTER_POLICY, retentionMs: 1 }, /how a register is cleaned/],
    [{ ...registerLog('bank.key'), key: 'shop.key' }, 'describe', {}, /can't reach this log/],
    [{ ...registerLog('shop.key'), backend: 'other' }, 'create', REGISTER_POLICY, /can't reach this log/],
  ];
  for (const [log, operation, argument, message] of attempts)
    expect(await send(log, operation, argument), `${message}`).toMatchObject(denial(message));
  for (const spoilt of [swap('shop.group/me', '{'), swap('shop.group', 'mark', 200)])
    expect(await send(roster, 'push', spoilt)).toMatchObject({ code: 'INVALID_ARGUMENT' });
  const disguised = await http(stage.at(shop.admin), 'POST /v1/queues?name=shop.new', { name: 'bank.new' });
  expect(disguised.body).toMatchObject(denial(/"bank.new" is outside/));
});

test('nothing that the shop can ask for speaks of the bank', async () => {
  const { client, local } = stage;
  await client.append('bank.in', { value: 'gift' });
  await expect.poll(() => valuesIn(client, 'bank.out')).toContain('for the bank');
  await client.append('bank.in', { value: 'bank poison' });
  await expect
    .poll(async () => (await deploymentStatus(client, 'shop.bridge')).shards[0]!.replicas[0]!.blocked)
    .toBeDefined();
  await client.seekGroup('shop.in', 'bank.group', 0);
  await client.alterQueue('shop.in', { cleanup: 'compact', segmentRecords: 1 }, { confirm: true });
  await client.append('shop.in', Array(5).fill({ key: 'same', value: 0 }));

  const overHttp = (request: string) => async (token: string) => (await http(stage.at(token), request)).text;
  const inLog = (log: LogRef) => async (token: string) => {
    const { frames } = (await exchange(local.grpc, token)(log, 'read', LogRead.create())) as unknown as Page;
    return frames.map(({ batch }) => batch.toString()).join();
  };
  const questions = [
    ...['status', 'queues', 'deployments', 'groups', 'backends', 'queues/shop.in', 'deployments/shop.bridge']
      .concat(['queues/shop.none', 'deployments/shop.none', 'deployments/shop.none/state'])
      .map((path) => overHttp(`GET /v1/${path}`)),
    overHttp('GET /metrics'),
    overHttp('DELETE /v1/queues/shop.in'),
    overHttp('POST /v1/queues/shop.in/clean'),
    inLog(CATALOG_LOG),
    inLog(groupsLog(queueNamed('shop.in'))),
    inLog(stateLogs(deploymentNamed('shop.bridge'))[0]!),
    async (token: string) => JSON.stringify(await (await stage.connectWith(token)).describeQueue('shop.in')),
  ];
  for (const [index, ask] of questions.entries()) {
    expect(await ask(local.token), `question ${index}`).toContain('bank');
    expect(await ask(shop.admin), `question ${index}`).not.toContain('bank');
  }
  expect(await overHttp('GET /metrics')(shop.read)).toContain('deadheat_queue_records{queue="shop.in"}');
  const api = await DocumentedHttp.open(stage.at(shop.read));
  expect((await api.ok('GET /v1/status')).deployments).toHaveLength(3);

  const stored = await inLog(CATALOG_LOG)(local.token);
  expect(stored).toContain('token/admin');
  expect(stored).not.toContain(shop.admin.slice(3));
  expect(await inLog(CATALOG_LOG)(await stage.issue('unlimited', 'admin'))).not.toMatch(/token\/|hash|bundle/);
});

describe('a token', () => {
  const statusWith = async (token: string, request = 'GET /v1/queues') => (await http(stage.at(token), request)).status;
  const passOf = async (token: string) => (await http(stage.at(token), 'POST /console/pass')).body.pass as string;

  /** Each promise gives how its stream ended. */
  async function openStreams(token: string) {
    const endOf = (stream: AsyncIterable<unknown>) => all(stream).then(String, ({ code }) => code);
    await stage.client.compareAndSwap('shop.watched', 0, 1);
    const [direct, proxied] = await Promise.all(
      [false, true].map((viaGateway) => stage.connectWith(token, { viaGateway })),
    );
    const subscription = GetRecordsRequest.create({ queue: 'shop.out' });
    const streams = [
      grpcStream(stage.at(token), QueueServiceService.subscribe, subscription),
      grpcStream(stage.at(token), StateServiceService.watch, WatchRequest.create({ key: 'shop.watched' })),
      direct!.watchRegister('shop.watched'),
      proxied!.watchRegister('shop.watched'),
    ];
    await Promise.all(streams.map((stream) => stream.next()));
    const feeds = [token, await passOf(token)].map(async (bearer) => {
      const { events } = await (await DocumentedHttp.open(stage.at(bearer))).events(
        'GET /v1/state/shop.watched/events',
      );
      await events.next();
      return { ended: all(events).then(async () => (await http(stage.at(bearer), 'GET /v1/queues')).body.code) };
    });
    return [...streams.map(endOf), ...(await Promise.all(feeds)).map(({ ended }) => ended)];
  }

  test('takes its open streams and its console passes with it when it is revoked', async () => {
    const token = await stage.issue('doomed', 'read', ['shop.']);
    const [ends, pass] = [await openStreams(token), await passOf(token)];
    await http(stage.local, 'DELETE /v1/tokens/doomed');
    expect(await Promise.all(ends)).toEqual(Array(6).fill('UNAUTHENTICATED'));
    await stage.issue('doomed', 'read', ['shop.']);
    expect([await statusWith(token), await statusWith(pass)]).toEqual([401, 401]);
  });

  test('has two secrets while it is rotated, and the old one ends on time', async () => {
    const api = await DocumentedHttp.open(stage.local);
    const { token: old } = await api.ok('POST /v1/tokens', { name: 'turning', role: 'read', expires: '90d' });
    const ends = await openStreams(old);
    const { token: second } = await api.ok('POST /v1/tokens/turning/rotate');
    expect([await statusWith(old), await statusWith(second)]).toEqual([200, 200]);
    const { token: third, secrets } = await api.ok('POST /v1/tokens/turning/rotate', { overlap: '200ms' });
    expect(secrets[0].expiresAt - secrets[0].createdAt).toBe(90 * 86_400_000);
    expect(await Promise.all(ends)).toEqual(Array(6).fill('UNAUTHENTICATED'));
    expect(await Promise.all([old, second, third].map((token) => statusWith(token)))).toEqual([401, 401, 200]);
    expect((await api.ok('GET /v1/tokens')).tokens).toContainEqual(expect.objectContaining({ secrets: [secrets[0]] }));
    await api.ok('DELETE /v1/tokens/turning');
  });

  test("gives a console pass that only reads, and only the token's own names", async () => {
    const [pass, operators] = [await passOf(shop.admin), await passOf(await stage.issue('keeper', 'admin'))];
    const [expiry, signature] = pass.split('.');
    expect(await statusWith(pass, 'GET /v1/queues/shop.in')).toBe(200);
    expect(await statusWith(pass, 'GET /v1/queues/bank.in')).toBe(403);
    expect(await statusWith(pass, 'POST /v1/queues/shop.in/clean')).toBe(401);
    expect(await statusWith(operators, 'GET /v1/tokens')).toBe(403);
    expect(await statusWith(`${expiry}.${signature}`)).toBe(401);
    expect(await statusWith(`${expiry}.${signature}.${operators.split('.')[2]}`)).toBe(401);
  });

  test.each([
    [{ name: 'a.b' }, /can't name a token/],
    [{ name: 'read' }, /exists already.*token rotate read/],
    [{ role: 'root' }, /role/],
    [{ prefixes: [''] }, /prefixes.0: a prefix is empty/],
    [{ prefixes: ['shop.*'] }, /leave the \* out/],
    [{ expires: '0s' }, /expires at once/],
  ])('is not issued for %j', async (wish, message) => {
    const { body } = await http(stage.local, 'POST /v1/tokens', { name: 'new', role: 'read', ...wish });
    expect(body.message).toMatch(message);
  });

  test('is issued, used, rotated and revoked on the command line', async () => {
    const secretOf = async (...args: string[]) => (await stage.cli(['token', ...args])).stdout.trim();
    const old = await secretOf('create', 'loader', '--role', 'write', '--prefix', 'shop.', '--prefix', 'x');
    const token = await secretOf('rotate', 'loader');
    const env = { ...stage.env, DEADHEAT_TOKEN: token };
    const [list, produced, link] = await Promise.all([
      stage.cli(['token', 'list']),
      runCli(['produce', 'shop.out'], { env, input: '"loaded"' }),
      runCli(['console'], { env }),
    ]);
    expect(list.stdout).toMatch(/^loader +write +shop\.\* x\* +\S+Z +never +\S+Z$/m);
    expect(produced.code, produced.stderr).toBe(0);
    expect(await statusWith(link.stdout.trim().split('#pass=')[1]!, 'GET /v1/queues/bank.in')).toBe(403);
    await stage.cli(['token', 'revoke', 'loader', '--old']);
    expect([await statusWith(old), await statusWith(token)]).toEqual([401, 200]);
  });

  test('goes on working, also at a service that has never met it, while the gateway and the root are away', async () => {
    const token = await stage.issue('stayer', 'write', ['shop.']);
    await stage.client.createQueue('shop.lasting', { backend: 'other' });
    // The service has the catalog up to here once it has admitted a later token.
    const { address } = inside.catalog.get('node', 'queue-other-1')!;
    await exchange(address, await stage.issue('later', 'read'))(
      partitionLogs(await inside.queue('shop.lasting'))[0],
      'ping',
    );
    const client = await stage.connectWith(token);
    for (const node of ['gateway-1', 'state-default-1']) {
      stage.signal(node, 'SIGSTOP');
      onTestFinished(() => void stage.signal(node, 'SIGCONT'));
    }
    await client.append('shop.lasting', { value: 1 }, { idempotencyKey: 'k' });
    expect(await valuesIn(client, 'shop.lasting')).toEqual([1]);
    expect(await client.call('shop.echo', 'say', ['still here'])).toBe('still here');
  });
});
