import type { AddressInfo } from 'node:net';
import { type FastifyInstance, type FastifyReply, fastify } from 'fastify';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { readJson } from '../../packages/protocol/json-read.js';
import { writeJson } from '../../packages/protocol/json-write.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { readUtf8 } from '../../packages/protocol/text.js';
import { cannotListen, joinAddress } from '../../packages/runtime/address.js';
import { checkAccess } from './access.js';
import { admitRequests, checkObjectCount } from './admission.js';
import { addBackendRoutes } from './backend-routes.js';
import { addClusterRoutes } from './cluster-routes.js';
import { addConsoleRoutes } from './console-routes.js';
import { addDeploymentRoutes } from './deployment-routes.js';
import { addGroupRoutes } from './group-routes.js';
import { addKeyRoutes } from './key-routes.js';
import { OpenApi } from './openapi.js';
import { addOrderRoutes } from './order-routes.js';
import { refuse } from './problem.js';
import { addQueueRoutes } from './queue-routes.js';
import { addRecordRoutes } from './record-routes.js';
import type { HttpSurroundings } from './route.js';
import { addServiceRoutes } from './service-routes.js';
import { addStateRoutes } from './state-routes.js';
import { addTelemetryRoutes } from './telemetry-routes.js';
import { addTokenRoutes } from './token-routes.js';

/** The levels that a request or response wraps a value in. */
const ENVELOPE_DEPTH = 3;
const DRAIN_MS_MAX = 3_000;
/** Fastify sets these only on a server that it has made itself. */
const FASTIFY_TIMEOUTS = { keepAliveTimeout: 72_000, requestTimeout: 0 };

/** Gives its URL. */
export async function serveHttp(surroundings: HttpSurroundings): Promise<string> {
  const { node } = surroundings;
  const { host, advertise, httpPort } = node.config;
  const { tls } = node;
  const http = { maxHeaderSize: LIMITS.httpHeadBytes };
  const app = fastify({
    http,
    serverFactory: tls && ((handle) => tls.httpServer({ ...http, ...FASTIFY_TIMEOUTS }, handle)),
    bodyLimit: LIMITS.requestBytes,
    routerOptions: { maxParamLength: LIMITS.keyBytes },
    frameworkErrors: (error, _request, reply) => void refuse(error, reply as FastifyReply),
  });
  app.decorate('openApi', new OpenApi());
  app.decorate('serving', node.server.serving);
  checkAccess(app, node);
  admitRequests(app);
  useExactJson(app);
  app.setErrorHandler((error, _request, reply) => refuse(error, reply));
  app.setNotFoundHandler(({ method }, reply) =>
    refuse(new DeadheatError('NOT_FOUND', `No route takes this ${method}. See /openapi.json.`), reply),
  );
  addRecordRoutes(app, surroundings);
  addQueueRoutes(app, surroundings);
  addGroupRoutes(app, surroundings);
  addKeyRoutes(app, surroundings);
  addDeploymentRoutes(app, surroundings);
  addOrderRoutes(app, surroundings);
  addStateRoutes(app, surroundings);
  addServiceRoutes(app, surroundings);
  addBackendRoutes(app, surroundings);
  addClusterRoutes(app, surroundings);
  addTokenRoutes(app, surroundings);
  addConsoleRoutes(app, surroundings);
  addTelemetryRoutes(app, surroundings);

  await app
    .listen({ host, port: httpPort })
    .catch((error) => Promise.reject(cannotListen(joinAddress(host, httpPort), error)));
  node.onStop(() => {
    setTimeout(() => app.server.closeAllConnections(), DRAIN_MS_MAX).unref();
    return app.close();
  });
  return `${tls ? 'https' : 'http'}://${joinAddress(advertise, (app.server.address() as AddressInfo).port)}`;
}

/** Every body is JSON, whatever it is labelled: `curl -d` calls it a form. */
function useExactJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, async (_request: unknown, body: Buffer) => {
    if (body.length === 0) return undefined;
    const json = readUtf8(body).replace(/^\uFEFF/, '');
    checkObjectCount(json);
    return readJson(json, LIMITS.jsonDepth + ENVELOPE_DEPTH);
  });
  app.setReplySerializer((payload) => writeJson(payload, 'response', -ENVELOPE_DEPTH));
}
