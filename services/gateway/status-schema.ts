import { z } from 'zod';
import { SERVICES } from '../../packages/client/catalog-entries.js';
import type * as shapes from '../../packages/client/status.js';
import { Culprit, Reader, Timer } from './schemas.js';

const names = z.array(z.string());
const count = z.int().nullable().describe('Null if a node or store did not answer.');

const NodeStatus = z
  .object({
    id: z.string(),
    service: z.enum(SERVICES),
    address: z.string(),
    pid: z.int(),
    release: z.string().optional().describe("Deadheat's version."),
    host: z.string(),
    labels: z.record(z.string(), z.string()),
    backend: z.string().optional(),
    url: z.string().optional(),
    databases: names.optional(),
    up: z.boolean(),
    problems: names.describe('Background work that is failing, and will be tried again.'),
  })
  .meta({ id: 'NodeStatus' });

const QueueStatus = z
  .object({
    name: z.string(),
    partitions: z.int(),
    backends: names,
    records: count,
    bytes: count,
    end: count.describe("The sum of its partitions' end offsets."),
    stuckHolds: z.array(Reader.extend({ partition: z.int() })),
  })
  .meta({ id: 'QueueStatus' });

const Blocked = z
  .object({
    code: z.string(),
    message: z.string(),
    stack: z.string(),
    tries: z.int(),
    record: Culprit.optional(),
    timer: Timer.optional(),
  })
  .meta({ id: 'Blocked' });

const ShardStatus = z
  .object({
    shard: z.int(),
    store: z.string(),
    lag: count,
    inputs: z.array(z.object({ queue: z.string(), offset: count })),
    watermark: z.number().nullable().optional(),
    replicas: z.array(
      z.object({ node: z.string(), up: z.boolean(), won: z.int(), lost: z.int(), blocked: Blocked.optional() }),
    ),
  })
  .meta({ id: 'ShardStatus' });

export const DeploymentStatus = z
  .object({
    name: z.string(),
    kind: z.enum(['handler', 'sink', 'effect', 'service']),
    generation: z.int(),
    version: z.int(),
    deployedAt: z.int().optional(),
    phase: z.enum(['running', 'stopping', 'purging', 'stopped']),
    paused: z.boolean(),
    inputs: names,
    outputs: names,
    tables: names,
    deadLetter: z.string().optional(),
    replicas: z.int().describe('How many each shard should have.'),
    shards: z.array(ShardStatus),
    instances: z.array(z.object({ node: z.string(), epoch: z.int(), ready: z.boolean() })),
    workers: z.array(
      z.object({
        node: z.string(),
        restarts: z.int(),
        methods: z.array(z.object({ name: z.string(), calls: z.int(), errors: z.int(), totalMs: z.number() })),
      }),
    ),
  })
  .meta({ id: 'DeploymentStatus' });

export const Status = z
  .object({
    nodes: z.array(NodeStatus),
    queues: z.array(QueueStatus),
    deployments: z.array(DeploymentStatus),
    moves: z
      .array(
        z.object({
          kind: z.enum(['queue', 'state']),
          name: z.string(),
          shard: z.int(),
          from: z.string(),
          to: z.string(),
          calledOff: z.boolean(),
          copiedRecords: z.int().nullable(),
          records: z.int().nullable(),
        }),
      )
      .describe('Those that are under way.'),
    failures: z.array(z.object({ names, message: z.string() })).describe('Deployments of the last day that failed.'),
    problems: names,
  })
  .meta({ id: 'Status' }) satisfies z.ZodType<shapes.Status>;
