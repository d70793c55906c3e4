import { type Metadata, ServerInterceptingCall, type ServerInterceptor } from '@grpc/grpc-js';
import type { Gate, Guest } from './auth.js';
import { toStatus } from './grpc-common.js';

/** A call's metadata is the one object that reaches its handler from the interceptor. */
const guests = new WeakMap<Metadata, Guest>();

/** Gives nothing for a caller with the cluster's own token. */
export function guestOf({ metadata }: { metadata: Metadata }): Guest | undefined {
  return guests.get(metadata);
}

/** Leaves out the package, as in `QueueService/Get`. */
export function callNameOf(path: string): string {
  return path.slice(path.lastIndexOf('.') + 1);
}

/** Lets a call begin only for a token whose role allows it. */
export function admitting(gate: Gate): ServerInterceptor {
  return ({ path }, call) => {
    if (path.startsWith('/grpc.health.')) return new ServerInterceptingCall(call);
    const onReceiveMetadata = (metadata: Metadata, next: (metadata: Metadata) => void): void => {
      const identified = gate.identify(metadata.get('authorization')[0], call);
      if (!identified) next(metadata);
      identified
        ?.then((guest) => {
          guest.checkCall(callNameOf(path));
          guests.set(metadata, guest);
          next(metadata);
        })
        .catch((error) => call.sendStatus(toStatus(error)));
    };
    return new ServerInterceptingCall(call, { start: (listen) => listen({ onReceiveMetadata }) });
  };
}
