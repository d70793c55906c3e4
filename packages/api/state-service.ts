import type { Cluster } from '../client/cluster.js';
import { getRegister, swapRegister, watchRegister } from '../client/named-registers.js';
import type { StateServiceServer } from '../protocol/generated/deadheat/v1/state.js';
import { mayWrite } from '../protocol/grant.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { guestOf } from '../runtime/grpc-access.js';
import { streaming, unary } from '../runtime/grpc-methods.js';

export function stateService({ logs }: Cluster, serving: Lifetime): StateServiceServer {
  return {
    get: unary(serving, (request) => getRegister(logs, request)),
    compareAndSwap: unary(serving, (request) => swapRegister(logs, request)),
    watch: streaming(serving, (request, lifetime, metadata) =>
      watchRegister(logs.within(lifetime), request, mayWrite(guestOf({ metadata })?.grant)),
    ),
  };
}
