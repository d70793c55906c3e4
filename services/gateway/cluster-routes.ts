import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { CATALOG_LOG } from '../../packages/client/catalog.js';
import type { Directions } from '../../packages/client/gateway.js';
import { clusterIdOf } from '../../packages/grid/backend-identity.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import type { Operation } from './openapi.js';
import { addRoute, type HttpSurroundings } from './route.js';
import { Status } from './status-schema.js';

const Addresses = z.object({
  id: z.string().describe("The cluster's identity."),
  root: z.array(z.string()).describe('The state-services that hold the catalog.'),
  grpc: z.string().describe("The gateway's gRPC address."),
  tls: z.boolean().describe('Whether the services speak TLS.'),
});

export function addClusterRoutes(app: FastifyInstance, { node, cluster, status }: HttpSurroundings): void {
  const { catalog } = cluster;
  const get = (url: string, operation: Operation, handle: () => Promise<unknown>): void =>
    addRoute(app, { method: 'GET', url, ...operation, handle });
  const checkReady = async (): Promise<object> => {
    if (catalog.version < 0 || node.stopping)
      throw new DeadheatError('UNAVAILABLE', 'The gateway is starting or stopping.');
    return { ok: true };
  };

  const probe = { gives: { 200: z.object({ ok: z.literal(true) }) }, open: true };
  get('/healthz', { id: 'getHealth', summary: 'The process is alive', ...probe }, async () => ({ ok: true }));
  get('/readyz', { id: 'getReadiness', summary: 'The gateway can route requests', ...probe }, checkReady);
  get('/openapi.json', { id: 'getOpenApi', summary: 'This document', gives: { 200: z.looseObject({}) } }, async () =>
    app.openApi.document(),
  );
  get('/v1/status', { id: 'getStatus', summary: 'Nodes, queues and deployments', gives: { 200: Status } }, status);
  get(
    '/v1/cluster',
    { id: 'getCluster', summary: 'Where the services are', gives: { 200: Addresses } },
    async (): Promise<Directions> => {
      await checkReady();
      const roots = catalog
        .all('node')
        .filter(({ service, backend }) => service === 'state-service' && backend === CATALOG_LOG.backend);
      const root = [...new Set([...node.config.root, ...roots.map(({ address }) => address)])];
      return { id: clusterIdOf(cluster) ?? '', root, grpc: node.address, tls: node.tls !== undefined };
    },
  );
}
