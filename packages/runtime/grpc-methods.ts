import { once } from 'node:events';
import type { handleServerStreamingCall, handleUnaryCall } from '@grpc/grpc-js';
import { DeadheatError, hasCode } from '../protocol/errors.js';
import { Lifetime } from '../protocol/lifetime.js';
import { toStatus } from './grpc-common.js';

/** A method's lifetime ends when its caller goes away, or the server starts to drain. */
type Method<Request, Result> = (request: Request, lifetime: Lifetime) => Result;

export function unary<Request, Response>(
  serving: Lifetime,
  method: Method<Request, Promise<Response>>,
): handleUnaryCall<Request, Response> {
  return async (call, respond) => {
    const lifetime = new Lifetime(serving);
    call.once('cancelled', () => lifetime.end());
    try {
      respond(null, await method(call.request, lifetime));
    } catch (error) {
      respond(toStatus(explained(error)));
    } finally {
      lifetime.end();
    }
  };
}

/** A slow reader slows the stream, so it costs bounded memory. */
export function streaming<Request, Response>(
  serving: Lifetime,
  method: Method<Request, AsyncIterable<Response>>,
): handleServerStreamingCall<Request, Response> {
  return async (call) => {
    const lifetime = new Lifetime(serving);
    const ended = new AbortController();
    lifetime.onEnd(() => ended.abort());
    call.once('cancelled', () => lifetime.end());
    try {
      for await (const response of method(call.request, lifetime)) {
        if (!call.write(response)) await once(call, 'drain', ended).catch(() => lifetime.throwIfEnded());
      }
      call.end();
    } catch (error) {
      call.emit('error', toStatus(explained(error)));
    } finally {
      lifetime.end();
    }
  };
}

/** A caller that is still there to hear of a cancellation did not ask for it. */
export function explained(error: unknown): unknown {
  return hasCode(error, 'CANCELLED')
    ? new DeadheatError('UNAVAILABLE', 'The service is shutting down. Call again.')
    : error;
}
