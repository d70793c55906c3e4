import type { Cluster } from '../../packages/client/cluster.js';
import { DeadheatError, toFailure } from '../../packages/protocol/errors.js';
import type { LogReply, LogRequest } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../../packages/protocol/lifetime.js';
import type { LogHandler } from '../../packages/runtime/exchange.js';

/** Shorter than the silence after which a client gives up its stream, so that it hears the real cause. */
const PATIENCE_MS = 5_000;

/** The fast form for clients that can reach only the gateway. */
export function proxyLogs(cluster: Cluster): LogHandler {
  const forward = async ({ log, op }: LogRequest, lifetime: Lifetime): Promise<LogReply> => {
    try {
      if (!log || !op) throw new DeadheatError('INVALID_ARGUMENT', 'Name a log and an operation.');
      const value = await cluster.logs.within(lifetime, PATIENCE_MS).call(log, op.$case, op.value as never);
      return { result: { $case: op.$case, value } } as LogReply;
    } catch (error) {
      return { result: { $case: 'failure', value: toFailure(error) } };
    } finally {
      lifetime.end();
    }
  };
  return (request, onReply) => {
    const lifetime = new Lifetime(cluster.lifetime);
    void forward(request, lifetime).then(onReply);
    return () => lifetime.end();
  };
}
