import type { EventEmitter } from 'node:events';
import type { handleServerStreamingCall, handleUnaryCall, Metadata } from '@grpc/grpc-js';
import { Bell } from '../protocol/bell.js';
import { DeadheatError, ERROR_CODES, hasCode } from '../protocol/errors.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { asGuest, type Fields, type Guest, visitOf } from './auth.js';
import type { CallMeter } from './call-meter.js';
import { callNameOf, guestOf } from './grpc-access.js';
import { toStatus } from './grpc-common.js';

/** A method's lifetime ends when its caller goes away, the server starts to drain, or the token is revoked. */
type Method<Request, Result> = (request: Request, lifetime: Lifetime, metadata: Metadata) => Result;

function requestOf<Request>({ request }: { request: Request }): Request {
  if (request instanceof DeadheatError) throw request;
  return request;
}

function fieldsOf(request: unknown): Fields {
  return (name) => (request as Record<string, unknown>)[name];
}

export function lifetimeOfCall(call: EventEmitter, serving: Lifetime, guest: Guest | undefined): Lifetime {
  const lifetime = visitOf(guest, serving);
  call.once('cancelled', () => lifetime.end());
  return lifetime;
}

export function unary<Request, Response>(
  serving: Lifetime,
  method: Method<Request, Promise<Response>>,
): handleUnaryCall<Request, Response> {
  return async (call, respond) => {
    const guest = guestOf(call);
    const lifetime = lifetimeOfCall(call, serving, guest);
    try {
      const request = requestOf(call);
      const perform = (): Promise<Response> => method(request, lifetime, call.metadata);
      respond(null, await (guest ? asGuest(guest, callNameOf(call.getPath()), fieldsOf(request), perform) : perform()));
    } catch (error) {
      respond(toStatus(explained(error)));
    } finally {
      lifetime.end();
    }
  };
}

export function metered(
  meter: CallMeter,
  name: string,
  handle: handleUnaryCall<unknown, unknown>,
): handleUnaryCall<unknown, unknown> {
  return (call, respond) => {
    const startedAt = performance.now();
    handle(call, (error, response) => {
      respond(error, response);
      const kind = error && Object.values(ERROR_CODES).find(({ grpc }) => grpc === error.code);
      meter.record(name, performance.now() - startedAt, error ? (kind?.http ?? 500) : 200);
    });
  };
}

/** The next response is made only when the last is sent. The stream's own buffer would hold sixteen, of any size. */
export function streaming<Request, Response>(
  serving: Lifetime,
  method: Method<Request, AsyncIterable<Response>>,
): handleServerStreamingCall<Request, Response> {
  return async (call) => {
    const guest = guestOf(call);
    const lifetime = lifetimeOfCall(call, serving, guest);
    const written = new Bell();
    try {
      const request = requestOf(call);
      await guest?.checkRequest(callNameOf(call.getPath()), fieldsOf(request));
      for await (const response of method(request, lifetime, call.metadata)) {
        call.write(response, written.ring);
        await written.wait(lifetime);
        lifetime.throwIfEnded();
      }
      call.end();
    } catch (error) {
      call.emit('error', toStatus(explained(guest ? guest.told(error) : error)));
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
