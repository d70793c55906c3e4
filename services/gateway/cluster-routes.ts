import type { FastifyInstance } from 'fastify';
import { CATALOG_LOG } from '../../packages/client/catalog.js';
import type { Directions } from '../../packages/client/gateway.js';
import { clusterIdOf } from '../../packages/grid/backend-identity.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { metricsOf } from './metrics.js';
import { addRoute, type HttpSurroundings } from './route.js';

export function addClusterRoutes(app: FastifyInstance, { node, cluster, status }: HttpSurroundings): void {
  const { catalog } = cluster;
  const get = (url: string, summary: string, handle: () => Promise<unknown>, open = false): void =>
    addRoute(app, { method: 'GET', url, summary, gives: { 200: summary }, open, handle });
  const checkReady = async (): Promise<object> => {
    if (catalog.version < 0 || node.server.serving.ended)
      throw new DeadheatError('UNAVAILABLE', 'The gateway is starting or stopping.');
    return { ok: true };
  };

  get('/healthz', 'The process is alive', async () => ({ ok: true }), true);
  get('/readyz', 'The gateway can route requests', checkReady, true);
  get('/openapi.json', 'This document', async () => JSON.parse(JSON.stringify(app.swagger())));
  get('/v1/status', 'Nodes, queues and deployments', status);
  get('/v1/cluster', 'Where the services are', async (): Promise<Directions> => {
    await checkReady();
    const roots = catalog
      .all('node')
      .filter(({ service, backend }) => service === 'state-service' && backend === CATALOG_LOG.backend);
    const root = [...new Set([...node.config.root, ...roots.map(({ address }) => address)])];
    return { id: clusterIdOf(cluster) ?? '', root, grpc: node.address };
  });
  addRoute(app, {
    method: 'GET',
    url: '/metrics',
    summary: "The cluster's metrics, for Prometheus",
    gives: { 200: 'The text format' },
    handle: async (_, reply) => reply.type('text/plain; version=0.0.4').send(metricsOf(await status())),
  });
}
