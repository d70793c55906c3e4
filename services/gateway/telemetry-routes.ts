import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { samples } from '../../packages/api/access/views.js';
import type { Catalog } from '../../packages/client/catalog.js';
import type { DeploymentEntry, NodeEntry } from '../../packages/client/catalog-entries.js';
import { isActive, knownDeployment } from '../../packages/client/deployments.js';
import { nodesOfShard } from '../../packages/grid/assignment.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import type { Sample } from '../../packages/protocol/generated/deadheat/v1/telemetry.js';
import { TelemetryServiceService } from '../../packages/protocol/generated/deadheat/v1/telemetry.js';
import { CallMeter } from '../../packages/runtime/call-meter.js';
import { UnaryCaller } from '../../packages/runtime/grpc-client.js';
import { PROMETHEUS_TYPE, prometheusText } from '../../packages/runtime/prometheus.js';
import { gatherSamples } from './cluster-metrics.js';
import { RaceGatherer } from './race-feed.js';
import { RaceFeed } from './race-schema.js';
import { addRoute, type HttpSurroundings, wholeNumber } from './route.js';

const ATTEMPTS_TIMEOUT_MS = 5_000;
const MEASURE_TIMEOUT_MS = 1_000;

export function addTelemetryRoutes(app: FastifyInstance, { node, cluster, status }: HttpSurroundings): void {
  const { catalog } = cluster;
  const caller = new UnaryCaller(node.config.token, node.config.tls);
  node.onStop(() => caller.close());
  const races = new RaceGatherer(({ address }, request) =>
    caller.call(address, TelemetryServiceService.attempts, request, ATTEMPTS_TIMEOUT_MS),
  );
  const measure = async ({ address }: NodeEntry): Promise<Sample[]> =>
    (await caller.call(address, TelemetryServiceService.measure, {}, MEASURE_TIMEOUT_MS)).samples;

  const calls = new CallMeter('http');
  node.measures(() => calls.measure());
  app.addHook('onResponse', ({ method, routeOptions: { url } }, reply, done) => {
    calls.record(url ? `${method} ${url}` : 'unknown', reply.elapsedTime, reply.statusCode);
    done();
  });

  addRoute(app, {
    method: 'GET',
    url: '/metrics',
    id: 'getMetrics',
    summary: "The cluster's metrics, for Prometheus",
    gives: { 200: z.string() },
    media: 'text/plain',
    async handle(_, reply) {
      const shown = samples(reply.request.guest?.grant, await gatherSamples(cluster, status, measure));
      return reply.type(PROMETHEUS_TYPE).send(await prometheusText(shown));
    },
  });

  addRoute(app, {
    method: 'GET',
    url: '/v1/deployments/:name/race',
    id: 'getRace',
    summary: "The latest attempts of a deployment's replicas",
    takes: {
      params: z.object({ name: z.string() }),
      querystring: z.object({
        shard: wholeNumber.optional().describe('All by default.'),
        after: z.string().optional().describe("The last answer's cursor."),
      }),
    },
    gives: { 200: RaceFeed },
    async handle({ params, querystring: { shard, after } }) {
      if (!catalog.get('deployment', params.name)) await catalog.catchUp();
      const deployment = knownDeployment(catalog, params.name);
      return races.gather(deployment, racersOf(catalog, deployment, shard), shard, after);
    },
  });
}

function racersOf(catalog: Catalog, deployment: DeploymentEntry, shard: number | undefined): NodeEntry[] {
  const { name, shards } = deployment;
  if (shard !== undefined && shard >= shards.length)
    throw new DeadheatError('INVALID_ARGUMENT', `${name} has ${shards.length} shards, numbered from 0.`);
  if (!isActive(catalog, deployment)) return [];
  const nodes = catalog.all('node');
  const wanted = shard === undefined ? [...shards.keys()] : [shard];
  const racers = new Set(wanted.flatMap((one) => nodesOfShard(deployment, one, nodes)));
  return [...racers].sort((a, b) => a.id.localeCompare(b.id));
}
