import type { Cluster } from '../client/cluster.js';
import { getRegister, swapRegister, watchRegister } from '../client/named-registers.js';
import type { StateServiceServer } from '../protocol/generated/deadheat/v1/state.js';
import { mayWrite } from '../protocol/grant.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { guestOf } from '../runtime/grpc-access.js';
import { streaming, unary } from '../runtime/grpc-methods.js';
import { EntryGatherer } from './entry-gatherer.js';
import { beThrifty } from './thrift.js';

export function stateService({ logs }: Cluster, serving: Lifetime): StateServiceServer {
  beThrifty(logs);
  return {
    get: unary(serving, (request) => {
      const gatherer = new EntryGatherer();
      return getRegister(logs, request, gatherer.entryAt).finally(() => gatherer.release());
    }),
    compareAndSwap: unary(serving, (request) => swapRegister(logs, request)),
    watch: streaming(serving, async function* (request, lifetime, metadata) {
      const gatherer = new EntryGatherer();
      const writer = mayWrite(guestOf({ metadata })?.grant);
      try {
        for await (const change of watchRegister(logs.within(lifetime), request, writer, gatherer.entryAt)) {
          gatherer.release();
          yield change;
        }
      } finally {
        gatherer.release();
      }
    }),
  };
}
