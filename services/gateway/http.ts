import type { AddressInfo } from 'node:net';
import swagger from '@fastify/swagger';
import { type FastifyError, type FastifyInstance, type FastifyReply, fastify } from 'fastify';
import { DeadheatError, ERROR_CODES, toDeadheatError } from '../../packages/protocol/errors.js';
import { readJson } from '../../packages/protocol/json-read.js';
import { writeJson } from '../../packages/protocol/json-write.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { readUtf8 } from '../../packages/protocol/text.js';
import { cannotListen, joinAddress } from '../../packages/runtime/address.js';
import { tokenCheck } from '../../packages/runtime/auth.js';
import { explained } from '../../packages/runtime/grpc-methods.js';
import { VERSION } from '../../packages/runtime/package-files.js';
import { addClusterRoutes } from './cluster-routes.js';
import { addQueueRoutes } from './queue-routes.js';
import type { HttpSurroundings } from './route.js';
import { addServiceRoutes } from './service-routes.js';
import { addStateRoutes } from './state-routes.js';

/** The levels that a request or response wraps a value in. */
const ENVELOPE_DEPTH = 3;
const DRAIN_MS_MAX = 3_000;

/** Gives its URL. */
export async function serveHttp(surroundings: HttpSurroundings): Promise<string> {
  const { node } = surroundings;
  const { host, advertise, httpPort, token } = node.config;
  const app = fastify({
    bodyLimit: LIMITS.requestBytes,
    routerOptions: { maxParamLength: LIMITS.keyBytes },
    frameworkErrors: (error, _request, reply) => refuse(error, reply as FastifyReply),
  });
  await app.register(swagger, {
    openapi: {
      info: { title: 'Deadheat', version: VERSION },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
  });
  const refusalOf = tokenCheck(token);
  app.addHook('onRequest', (request, _reply, done) => {
    done(
      (request.routeOptions.config as { open?: boolean }).open ? undefined : refusalOf(request.headers.authorization),
    );
  });
  useExactJson(app);
  app.setErrorHandler((error, _request, reply) => refuse(error, reply));
  app.setNotFoundHandler(({ method }, reply) =>
    refuse(new DeadheatError('NOT_FOUND', `No route takes this ${method}. See /openapi.json.`), reply),
  );
  addQueueRoutes(app, surroundings);
  addStateRoutes(app, surroundings);
  addServiceRoutes(app, surroundings);
  addClusterRoutes(app, surroundings);

  await app
    .listen({ host, port: httpPort })
    .catch((error) => Promise.reject(cannotListen(joinAddress(host, httpPort), error)));
  node.onStop(() => {
    setTimeout(() => app.server.closeAllConnections(), DRAIN_MS_MAX).unref();
    return app.close();
  });
  return `http://${joinAddress(advertise, (app.server.address() as AddressInfo).port)}`;
}

/** Every body is JSON, whatever it is labelled: `curl -d` calls it a form. */
function useExactJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, async (_request: unknown, body: Buffer) =>
    body.length === 0 ? undefined : readJson(readUtf8(body).replace(/^\uFEFF/, ''), LIMITS.jsonDepth + ENVELOPE_DEPTH),
  );
  app.setReplySerializer((payload) => writeJson(payload, 'response', -ENVELOPE_DEPTH));
}

function refuse(thrown: unknown, reply: FastifyReply): void {
  const { code, message } = fromFastify(explained(thrown));
  if (code === 'UNAUTHENTICATED') reply.header('www-authenticate', 'Bearer');
  // Fastify would hang up on a body that is too large, and a caller that is still sending it would never hear why.
  if (code === 'TOO_LARGE') reply.removeHeader('connection');
  reply.code(ERROR_CODES[code].http).send({ code, message });
}

function fromFastify(error: unknown): DeadheatError {
  const { statusCode = 500 } = error as FastifyError;
  if (statusCode !== 413) return toDeadheatError(error, statusCode < 500 ? 'INVALID_ARGUMENT' : 'INTERNAL');
  return new DeadheatError(
    'TOO_LARGE',
    `A request is limited to ${LIMITS.requestBytes} bytes. Send fewer records at once.`,
  );
}
