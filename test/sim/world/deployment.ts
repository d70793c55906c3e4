import {
  type DeploymentEntry,
  holdNameOf,
  partitionLogs,
  stateLogs,
} from '../../../packages/client/catalog-entries.js';
import type { Cluster } from '../../../packages/client/cluster.js';
import type { Directive } from '../../../packages/client/directives.js';
import { takeHold } from '../../../packages/client/holds.js';
import type { QueueFormat } from '../../../packages/client/queue-format.js';
import { Host } from '../../../packages/grid/host.js';
import { type Definition, inputsOf } from '../../../packages/grid/manifest.js';
import { REGISTER_POLICY } from '../../../packages/protocol/policy.js';
import { usesEventTime } from '../../../packages/sdk/handler.js';
import type { Process } from './process.js';
import type { Site } from './site.js';

/** Makes the registers and holds that a rollout would, for runs that leave the grid out. */
export async function install({ admin }: Site, definition: Definition, policy = REGISTER_POLICY) {
  const { name, kind } = definition;
  const inputs = inputsOf(definition).map((input) => admin.knownQueue(input.name));
  const backend = (kind !== 'sink' && kind !== 'service' && (definition.backend as string)) || 'default';
  const deployment: DeploymentEntry = {
    name,
    kind,
    id: name,
    generation: 1,
    bundle: '',
    inputs: inputs.map((input) => input.name),
    outputs: (kind === 'handler' && definition.outputs?.map((output) => output.name)) || [],
    eventTime: kind === 'handler' && usesEventTime(definition),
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

/** Also lists them in the catalog, where shards look for their neighbours and for directives. */
export async function enlist(site: Site, definitions: readonly Definition[], policy = REGISTER_POLICY) {
  const deployments = await Promise.all(definitions.map((definition) => install(site, definition, policy)));
  await site.admin.catalog.update((edit) => {
    for (const deployment of deployments) edit.set('deployment', deployment.name, deployment);
  });
  return deployments;
}

type Unnumbered<D> = D extends Directive ? Omit<D, 'number'> : never;

export async function direct({ catalog }: Cluster, name: string, directive: Unnumbered<Directive>) {
  await catalog.catchUp();
  const before = catalog.get('deployment', name)!.directives ?? [];
  await catalog.update((edit) => {
    const deployment = catalog.get('deployment', name)!;
    if ((deployment.directives?.length ?? 0) > before.length) return;
    edit.set('deployment', name, { ...deployment, directives: [...before, { ...directive, number: edit.version }] });
  });
}

export function redriveAll(site: Site, name: string, letters: Pick<QueueFormat, 'entry'>, cluster = site.admin) {
  const ranges = site.historiesOf(letters).map(({ id, head }) => [id, { from: head.start, until: head.end }]);
  return direct(cluster, name, { kind: 'redrive', ranges: Object.fromEntries(ranges) });
}

export function hostOn(
  site: Site,
  cluster: Cluster,
  process: Process,
  definition: Definition,
  deployment: DeploymentEntry,
): Host {
  return new Host({
    cluster,
    definition,
    deployment,
    node: process.name,
    database: () => site.database.connect(process),
  });
}
