import type { Grant, Role } from '../../protocol/grant.js';
import {
  DEPLOYMENT_AND_ITS_TIES,
  DEPLOYMENT_BY_ID,
  GROUP,
  ifGiven,
  named,
  REGISTER,
  type Scope,
  WHOLE_CLUSTER,
} from './scopes.js';
import * as view from './views.js';

export interface Rule {
  /** The least role that may make these calls. */
  readonly role: Role;
  /** What the token's prefixes must cover. */
  readonly on?: readonly Scope[];
  /** Takes out of the answer what they don't. */
  readonly shows?: (grant: Grant, answer: never) => unknown;
  readonly calls: readonly string[];
}

const QUEUE = named('queue', 'queue');
const DEPLOYMENT = named('deployment', 'name');

/** Every RPC and route that an issued token may call. Any other is for the cluster's own token. */
const RULES: readonly Rule[] = [
  {
    role: 'read',
    calls: [
      'ServerReflection/ServerReflectionInfo',
      'NodeService/Ping',
      // Each operation in it has a rule in log-rules.ts.
      'LogService/Exchange',
      'GET /openapi.json',
      'GET /v1/cluster',
      'POST /console/pass',
      // Its answer is text, so its handlers pick the samples with `view.samples`.
      'GET /metrics',
    ],
  },
  { role: 'read', shows: view.status, calls: ['GET /v1/status'] },
  { role: 'read', shows: view.queueNames, calls: ['QueueService/ListQueues', 'GET /v1/queues'] },
  { role: 'read', shows: view.deployments, calls: ['GET /v1/deployments'] },
  { role: 'read', shows: view.backends, calls: ['GET /v1/backends'] },
  { role: 'read', on: [ifGiven('queue', QUEUE)], shows: view.groups, calls: ['GET /v1/groups'] },

  // Queues
  {
    role: 'read',
    on: [QUEUE],
    calls: [
      'QueueService/Get',
      'QueueService/Subscribe',
      'GET /v1/queues/:queue/partitions/:partition/records',
      'GET /v1/queues/:queue/events',
      'GET /v1/queues/:queue/table',
    ],
  },
  { role: 'read', on: [QUEUE], shows: view.queue, calls: ['QueueService/DescribeQueue', 'GET /v1/queues/:queue'] },
  {
    role: 'read',
    on: [QUEUE, GROUP],
    calls: [
      'POST /v1/queues/:queue/groups/:group/events',
      'POST /v1/queues/:queue/groups/:group/commit',
      'POST /v1/queues/:queue/groups/:group/seek',
      'DELETE /v1/queues/:queue/groups/:group',
    ],
  },
  {
    role: 'write',
    on: [QUEUE],
    calls: [
      'QueueService/Append',
      'QueueService/PushAt',
      'POST /v1/queues/:queue/records',
      'PUT /v1/queues/:queue/partitions/:partition/records/:offset',
    ],
  },
  { role: 'admin', on: [named('queue', 'name')], calls: ['POST /v1/queues'] },
  { role: 'admin', on: [QUEUE], shows: view.queue, calls: ['QueueService/AlterQueue', 'PATCH /v1/queues/:queue'] },
  {
    role: 'admin',
    on: [QUEUE],
    shows: view.cleaned,
    calls: ['QueueService/CleanQueue', 'POST /v1/queues/:queue/clean'],
  },
  {
    role: 'admin',
    on: [QUEUE],
    calls: ['QueueService/CreateQueue', 'QueueService/DeleteQueue', 'DELETE /v1/queues/:queue'],
  },

  // Applications' registers
  {
    role: 'read',
    on: [REGISTER],
    calls: ['StateService/Get', 'StateService/Watch', 'GET /v1/state/:key', 'GET /v1/state/:key/events'],
  },
  { role: 'write', on: [REGISTER], calls: ['StateService/CompareAndSwap', 'PUT /v1/state/:key'] },

  // Deployments
  { role: 'read', on: [DEPLOYMENT], shows: view.deployment, calls: ['GET /v1/deployments/:name'] },
  {
    role: 'read',
    on: [DEPLOYMENT],
    calls: [
      'GridService/History',
      'GET /v1/deployments/:name/versions',
      'GET /v1/deployments/:name/race',
      'GET /v1/deployments/:name/state',
      'GET /v1/deployments/:name/state/:key',
    ],
  },
  { role: 'read', on: [DEPLOYMENT_BY_ID], calls: ['ReplicaService/GetState'] },
  {
    role: 'write',
    on: [named('service', 'service')],
    calls: ['GridService/Call', 'POST /v1/services/:service/:method'],
  },
  { role: 'write', on: [DEPLOYMENT_BY_ID], calls: ['NodeService/Invoke'] },
  {
    role: 'admin',
    on: [DEPLOYMENT_AND_ITS_TIES],
    calls: [
      'GridService/Undeploy',
      'GridService/Pause',
      'GridService/Resume',
      'GridService/Skip',
      'GridService/Reset',
      'GridService/Redrive',
      'GridService/Recover',
      'DELETE /v1/deployments/:name',
      'POST /v1/deployments/:name/pause',
      'POST /v1/deployments/:name/resume',
      'POST /v1/deployments/:name/skip',
      'POST /v1/deployments/:name/reset',
      'POST /v1/deployments/:name/redrive',
      'POST /v1/deployments/:name/recover',
    ],
  },
  {
    role: 'admin',
    on: [DEPLOYMENT_AND_ITS_TIES, named('the name', 'newName')],
    calls: ['GridService/Rename', 'POST /v1/deployments/:name/rename'],
  },

  // The cluster. Deployed code runs with the cluster's own token, so no prefix could hold it.
  { role: 'admin', on: [named('the name', 'name')], calls: ['POST /v1/moves'] },
  {
    role: 'admin',
    on: [WHOLE_CLUSTER],
    calls: [
      'GridService/Deploy',
      'GridService/Rollback',
      'POST /v1/deployments',
      'POST /v1/deployments/:name/rollback',
      'POST /v1/cluster/pause',
      'POST /v1/cluster/resume',
      'POST /v1/backends/:backend/retire',
      'POST /v1/backends/:backend/reopen',
      'GET /v1/tokens',
      'POST /v1/tokens',
      'POST /v1/tokens/:name/rotate',
      'DELETE /v1/tokens/:name',
    ],
  },
];

const BY_CALL = new Map(RULES.flatMap((rule) => rule.calls.map((call) => [call, rule])));

export function ruleOf(call: string): Rule | undefined {
  return BY_CALL.get(call);
}
