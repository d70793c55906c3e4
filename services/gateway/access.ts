import type { FastifyInstance, FastifyRequest } from 'fastify';
import { DeadheatError } from '../../packages/protocol/errors.js';
import type { Guest } from '../../packages/runtime/auth.js';
import { passIn } from '../../packages/runtime/console-pass.js';
import type { Node } from '../shared/node.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Absent for the cluster's own token. */
    guest: Guest | undefined;
  }
  interface FastifyContextConfig {
    /** Needs no token. */
    open?: boolean;
    /** What the rules know the route as. Only `addRoute` gives it, since only that checks the names in a request. */
    call?: string;
  }
}

/** Turns a caller away before its body is read, unless its token's role allows the route. */
export function checkAccess(app: FastifyInstance, { server: { gate }, guests }: Node): void {
  const identify = ({ method, headers: { authorization }, socket }: FastifyRequest): Promise<Guest> | undefined => {
    const pass = passIn(authorization, gate.clusterTokens);
    if (!pass) return gate.identify(authorization, socket);
    if (method === 'GET') return guests.holderOfPass(pass);
    return Promise.reject(
      new DeadheatError('UNAUTHENTICATED', `A console pass only reads. A ${method} needs a token.`),
    );
  };
  app.decorateRequest('guest', undefined);
  app.addHook('onRequest', (request, _reply, done) => {
    const { open, call = 'this route' } = request.routeOptions.config;
    const identified = open ? undefined : identify(request);
    if (!identified) done();
    identified
      ?.then((guest) => {
        if (!request.is404) guest.checkCall(call);
        request.guest = guest;
      })
      .then(() => done(), done);
  });
}
