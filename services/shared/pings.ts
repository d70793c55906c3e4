// Runners and sinks are pinged four times a second. A message on an open stream costs a fraction of a call.
import type { NodeEntry } from '../../packages/client/catalog-entries.js';
import { NodeServiceService } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import type { LogReply, LogRequest } from '../../packages/protocol/generated/deadheat/v1/log.js';
import type { UnaryCaller } from '../../packages/runtime/grpc-client.js';
import { GrpcTransport } from '../../packages/runtime/grpc-transport.js';
import type { Node } from './node.js';

const CALL_TIMEOUT_MS = 2_000;
const PING: LogRequest = { log: undefined, op: { $case: 'ping', value: {} } };
const PONG: LogReply = { result: { $case: 'ping', value: {} } };

/** For a node that has no logs. */
export function answerPings({ server }: Node): void {
  server.addLogs((_request, onReply) => {
    queueMicrotask(() => onReply(PONG));
    return () => {};
  });
}

/** A stream that fails proves nothing, since a node of an earlier release has none. The call then decides. */
export function pingerOf(node: Node, caller: UnaryCaller): (other: NodeEntry) => Promise<unknown> {
  const streams = new GrpcTransport(node.config.token, node.config.tls);
  node.onStop(() => streams.close());
  const answersOnStream = (address: string): Promise<boolean> =>
    new Promise((resolve) => streams.send(address, PING, ({ result }) => resolve(result?.$case === 'ping')));
  return async ({ service, address }) =>
    ((service === 'handler-runner' || service === 'db-sink') && (await answersOnStream(address))) ||
    caller.call(address, NodeServiceService.ping, {}, CALL_TIMEOUT_MS);
}
