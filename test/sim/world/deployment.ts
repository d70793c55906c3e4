import {
  type DeploymentEntry,
  holdNameOf,
  partitionLogs,
  stateLogs,
} from '../../../packages/client/catalog-entries.js';
import type { Cluster } from '../../../packages/client/cluster.js';
import { takeHold } from '../../../packages/client/holds.js';
import { Host } from '../../../packages/grid/host.js';
import { type Definition, inputsOf } from '../../../packages/grid/manifest.js';
import { REGISTER_POLICY } from '../../../packages/protocol/policy.js';
import type { Process } from './process.js';
import type { Site } from './site.js';

/** Makes the registers and holds that a rollout would, for runs that leave the grid out. */
export async function install({ admin }: Site, definition: Definition, policy = REGISTER_POLICY) {
  const { name, kind } = definition;
  const inputs = inputsOf(definition).map((input) => admin.knownQueue(input.name));
  const backend = (kind === 'handler' && (definition.backend as string)) || 'default';
  const deployment: DeploymentEntry = {
    name,
    kind,
    id: name,
    generation: 1,
    bundle: '',
    inputs: inputs.map((input) => input.name),
    outputs: [],
    shards: inputs[0]!.backends.map(() => backend),
    replicas: 2,
    startFrom: 'earliest',
    starts: {},
    phase: 'running',
  };
  await Promise.all([
    ...stateLogs(deployment).map((log) => admin.logs.call(log, 'create', policy)),
    ...inputs.flatMap(partitionLogs).map((log) => takeHold(admin.logs, log, holdNameOf(deployment), 'earliest')),
  ]);
  return deployment;
}

export function hostOn(
  site: Site,
  cluster: Cluster,
  process: Process,
  definition: Definition,
  deployment: DeploymentEntry,
): Host {
  return new Host({ cluster, definition, deployment, database: () => site.database.connect(process) });
}
