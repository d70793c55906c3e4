// Tries all that the services say they offer, as every kind of caller. A call without an expectation fails.
import { create, type DescMessage, type DescMethod, ScalarType, toBinary } from '@bufbuild/protobuf';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CATALOG_LOG } from '../../packages/client/catalog.js';
import { groupsLog, partitionLogs, SERVICES, stateLogs } from '../../packages/client/catalog-entries.js';
import { type Connection, openConnection } from '../../packages/client/connection.js';
import { registerLog } from '../../packages/client/named-registers.js';
import { encodeSwap } from '../../packages/client/register.js';
import { FORMATS } from '../../packages/protocol/formats.js';
import { LogRequest } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { REGISTER_POLICY } from '../../packages/protocol/policy.js';
import { newSecret } from '../../packages/runtime/auth.js';
import { grpcStream, http } from '../cluster/callers.js';
import { type Expectation, LEVELS, LOGS, OPERATIONS, ROUTES, RPCS } from './expectations.js';
import { rawMethod, reflect } from './reflection.js';
import { exchange, openStage, type Stage } from './stage.js';

interface Caller {
  label: string;
  token: string;
  level: (typeof LEVELS)[number];
  /** Whose names it asks for. A token with prefixes is the shop's. */
  team: 'shop' | 'bank';
  limited?: boolean;
}

const REFUSALS = ['UNAUTHENTICATED', 'PERMISSION_DENIED'];
const GRPC_UNIMPLEMENTED = 12;

let stage: Stage;
let inside: Connection['cluster'];
let nodes: readonly { service: string; address: string }[];
const callers: Caller[] = [];

beforeAll(async () => {
  stage = await openStage();
  inside = (await openConnection(stage.local)).cluster;
  ({ nodes } = await stage.client.status());
  const strangers = { 'no token': '', 'a wrong token': 'wrong', 'a token never issued': newSecret().secret };
  for (const [label, token] of Object.entries(strangers)) callers.push({ label, token, level: 'open', team: 'shop' });
  for (const level of ['read', 'write', 'admin'] as const) {
    callers.push({ label: level, token: await stage.issue(level, level), level, team: 'bank' });
    const token = await stage.issue(`limited-${level}`, level, ['shop.']);
    for (const team of ['shop', 'bank'] as const)
      callers.push({ label: `the shop's ${level}, for the ${team}`, token, level, team, limited: true });
  }
  // A watch is silent until there is a value.
  for (const team of ['shop', 'bank']) await stage.client.compareAndSwap(`${team}.none`, 0, 1);
});

afterAll(() => {
  inside?.close();
  return stage?.stop();
});

function expected(expectation: Expectation, { level, team, limited }: Caller) {
  const [least, scope] = expectation.split(' ') as [Caller['level'], string];
  if (least === 'open') return 'admitted';
  if (level === 'open') return 'UNAUTHENTICATED';
  const beyond = limited && (scope === 'whole' || (scope === 'named' && team !== 'shop'));
  return beyond || LEVELS.indexOf(level) < LEVELS.indexOf(least) ? 'PERMISSION_DENIED' : 'admitted';
}

/** The calls name what doesn't exist, so those that are admitted mostly fail in other ways, and change nothing. */
async function walk(what: string, expectation: Expectation, who: Caller[], call: (caller: Caller) => Promise<unknown>) {
  const outcomes = await Promise.all(
    who.map(async (caller) => {
      const code = String(await call(caller));
      expect(code, `${what} as ${caller.label}`).not.toMatch(/INTERNAL|UNAVAILABLE/);
      return `${caller.label}: ${REFUSALS.includes(code) ? code : 'admitted'}`;
    }),
  );
  expect.soft(outcomes, what).toEqual(who.map((caller) => `${caller.label}: ${expected(expectation, caller)}`));
}

const withCluster = (): Caller[] => [
  ...callers,
  { label: "the cluster's token", token: stage.local.token, level: 'cluster', team: 'bank' },
];

function requestFor(input: DescMessage, team: string): Uint8Array {
  const texts = input.fields.filter((field) => field.fieldKind === 'scalar' && field.scalar === ScalarType.STRING);
  const fields = Object.fromEntries(texts.map(({ localName }) => [localName, `${team}.none`]));
  const { id } = inside.catalog.get('deployment', `${team}.echo`)!;
  return toBinary(input, create(input, { ...fields, deployment: id, partitions: 1_000_000 }));
}

test('every RPC, on every kind of service', async () => {
  expect(nodes.map(({ service }) => service).sort()).toEqual([...SERVICES].sort());
  const served = new Set<string>();
  const unreflected = ['v1', 'v1alpha'].map((version): [string, DescMethod?] => [
    `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`,
  ]);
  for (const { service, address } of nodes) {
    const reflected = (await reflect({ ...stage.at(stage.local.token), grpc: address })).flatMap(
      ({ typeName, methods }) =>
        methods.map((method): [string, DescMethod?] => [`/${typeName}/${method.name}`, method]),
    );
    const nameOf = (path: string) => path.replace(/.*\./, '');
    const methods = [...reflected, ...unreflected];
    expect([...new Set(methods.map(([path]) => nameOf(path)))].sort()).toEqual(Object.keys(RPCS).sort());
    for (const [path, method] of methods) {
      const call = ({ token, team }: Caller) => {
        const request = method ? requestFor(method.input, team) : new Uint8Array();
        return grpcStream({ url: '', grpc: address, token }, rawMethod(path), request)
          .next()
          .catch((error) => error);
      };
      // Every port describes all the services, and serves some.
      if ((await call(callers[0]!)).status === GRPC_UNIMPLEMENTED) continue;
      served.add(nameOf(path));
      await walk(
        `${path} at the ${service}`,
        RPCS[nameOf(path)]!,
        withCluster(),
        async (one) => (await call(one)).code,
      );
    }
  }
  expect([...served].sort()).toEqual(Object.keys(RPCS).sort());
});

test('every operation inside Exchange, on every kind of log, directly and through the gateway', async () => {
  const [{ input }] = (await reflect(stage.local)).find(({ name }) => name === 'LogService')!.methods as [DescMethod];
  const choices = (message: DescMessage) => message.oneofs[0]!.fields;
  const operations = choices(input.field.calls!.message!.field.request!.message!).flatMap(({ localName, message }) =>
    localName === 'move' ? choices(message!).map((step) => `move ${step.localName}`) : localName,
  );
  expect(operations.sort()).toEqual(Object.keys(OPERATIONS).sort());

  const { catalog } = inside;
  const queueOf = (team: string) => catalog.get('queue', `${team}.in`)!;
  const handlerOf = (team: string) => catalog.get('deployment', team === 'shop' ? 'shop.count' : 'bank.audit')!;
  const logsOf = (team: string) => ({
    partition: partitionLogs(queueOf(team))[0]!,
    roster: groupsLog(queueOf(team)),
    register: registerLog(`${team}.none`),
    state: stateLogs(handlerOf(team))[0]!,
    catalog: CATALOG_LOG,
    bundle: { ...CATALOG_LOG, id: `bundle/${handlerOf(team).bundle}` },
  });
  const argumentOf = (operation: string, team: string) => {
    const [name, step] = operation.split(' ') as [string, string?];
    const key = `${queueOf(team).id} key`;
    const token = { writer: 'walker', sequence: 1 };
    const value = {
      append: { token, after: 0 },
      push: { token, offset: 999, batch: encodeSwap(Buffer.of(FORMATS.roster), [[`${team}.group`, 'mark']]) },
      hold: { name: `group ${team}.group` },
      pin: { key, writer: 'walker' },
      create: REGISTER_POLICY,
      move: { step: { $case: step, value: { key } } },
    }[name];
    return [name, LogRequest.fromPartial({ op: { $case: name, value: value ?? {} } } as never).op!.value] as const;
  };

  for (const { service, address } of nodes.filter(({ service }) => /-service|gateway/.test(service))) {
    const lines = new Map(callers.map((caller) => [caller, exchange(address, caller.token)]));
    const kept = LOGS.filter((log) => service === 'gateway' || service === `${logsOf('shop')[log].kind}-service`);
    for (const operation of operations) {
      for (const log of kept) {
        const send = async (caller: Caller) =>
          (await lines.get(caller)!(logsOf(caller.team)[log], ...argumentOf(operation, caller.team))).code;
        const expectation = OPERATIONS[operation]![log] ?? 'cluster any';
        await walk(`${operation} on a ${log} at the ${service}`, expectation, callers, send);
      }
    }
  }
});

test('every route', async () => {
  type Operations = Record<string, { operationId: string; requestBody?: object; security: { token: string[] }[] }>;
  const paths: Record<string, Operations> = (await http(stage.local, 'GET /openapi.json')).body.paths;
  const routes = Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );
  expect(routes.map(({ operationId }) => operationId).sort()).toEqual(Object.keys(ROUTES).sort());

  const bodiesFor = (name: string): Record<string, unknown> => ({
    append: { records: [] },
    pushAt: { records: [] },
    createQueue: { name, partitions: 0 },
    commitGroup: { receipt: '' },
    seekGroup: { to: 0 },
    callService: [],
    deploy: { module: 'job.ts', source: '(' },
    rename: { newName: name },
    reset: { to: 0 },
    move: { kind: 'queue', name, shard: 0, to: 'default' },
    createToken: { name, role: 'read' },
  });
  for (const { path, method, operationId, requestBody, security } of routes) {
    const call = async ({ token, team }: Caller) => {
      const name = `${team}.none`;
      const response = await fetch(
        stage.local.url + path.replace(/{(partition|offset)}/g, '0').replace(/{\w+}/g, name),
        {
          method,
          headers: token ? { authorization: `Bearer ${token}` } : {},
          body: requestBody && JSON.stringify(bodiesFor(name)[operationId] ?? {}),
        },
      );
      if (response.ok) return response.body!.cancel();
      const { code, status } = (await response.json()) as { code: string; status: number };
      expect(REFUSALS.indexOf(code)).toBe([401, 403].indexOf(status));
      return code;
    };
    await walk(`${method} ${path}`, ROUTES[operationId]!, withCluster(), call);
    // A group's routes admit a reader to its own groups.
    const [least] = path.includes('{group}') ? ['read'] : ROUTES[operationId]!.split(' ');
    expect(security[0]?.token[0] ?? 'open', operationId).toBe(least);
  }
});
