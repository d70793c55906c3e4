// A cluster that two teams share. The shop's names start with "shop.", and it must learn nothing of the bank's.
import { onTestFinished } from 'vitest';
import { type ConnectOptions, connect } from '../../packages/client/public.js';
import type { LogReply, LogRequest } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { GrpcTransport } from '../../packages/runtime/grpc-transport.js';
import { http } from '../cluster/callers.js';
import { startCluster } from '../support/cluster.js';

const TEAMS = `import { defineHandler, defineQueue, defineService } from 'deadheat';
const counter = (name, from, to, before = () => {}) => {
  const output = defineQueue(to);
  return defineHandler({
    name, inputs: [defineQueue(from)], outputs: [output], state: () => 0, replicas: 1,
    handle(record, ctx) {
      before(record);
      ctx.state++;
      ctx.emit(output, record.value === 'gift' ? 'for the bank' : ctx.state);
    },
  });
};
const echo = (name) => defineService({ name, start: () => ({ say: (text) => text }) });
export const shopCount = counter('shop.count', 'shop.in', 'shop.out');
export const shopEcho = echo('shop.echo');
export const bankAudit = counter('bank.audit', 'shop.in', 'bank.out');
export const bankEcho = echo('bank.echo');
export const bridge = counter('shop.bridge', 'bank.in', 'bank.out', ({ value }) => {
  if (value === 'bank poison') throw new Error('The bank has failed.');
});`;

export async function openStage(wish: Parameters<typeof startCluster>[0] = {}) {
  const cluster = await startCluster({ runners: 1, ...wish });
  await cluster.deploy(TEAMS);
  const { url, grpc } = cluster.local;
  const at = (token: string) => ({ url, grpc, token });
  return {
    ...cluster,
    at,
    async issue(name: string, role: string, prefixes: string[] = [], more = {}): Promise<string> {
      return (await http(cluster.local, 'POST /v1/tokens', { name, role, prefixes, ...more })).body.token;
    },
    async connectWith(token: string, options: ConnectOptions = {}) {
      const client = await connect({ url, token, ...options });
      onTestFinished(() => client.close());
      return client;
    },
  };
}

export type Stage = Awaited<ReturnType<typeof openStage>>;

/** Sends operations as they are, as a client of somebody's own making would. */
export function exchange(address: string, token: string) {
  const transport = new GrpcTransport(token);
  onTestFinished(() => transport.close());
  return async (log: LogRequest['log'], name: string, value: object = {}) => {
    const request = { log, op: { $case: name, value } } as LogRequest;
    const { result } = await new Promise<LogReply>((resolve) => transport.send(address, request, resolve));
    return result!.value as Record<string, unknown>;
  };
}
