import type { BackendDescription } from '../../client/backends.js';
import { queuesOf } from '../../client/catalog-entries.js';
import { holderName } from '../../client/describe-queue.js';
import type { GroupDescription } from '../../client/group-admin.js';
import type { DeploymentStatus, ShardStatus, Status } from '../../client/status.js';
import { DeadheatError } from '../../protocol/errors.js';
import type { Blocked } from '../../protocol/generated/deadheat/v1/grid.js';
import type { CleanQueueResponse, QueueDescription } from '../../protocol/generated/deadheat/v1/queue.js';
import type { Sample } from '../../protocol/generated/deadheat/v1/telemetry.js';
import { covers, type Grant, isLimited, seesGroup } from '../../protocol/grant.js';
import { withoutKnownNames } from '../../protocol/names.js';

// What a token with prefixes sees of answers that speak of more than it asked about.

const HIDDEN_READER = '(another reader)';
const HIDDEN_CAUSE = "The cause is not shown, since the deployment uses a queue outside this token's prefixes.";

/** Another's hold stays, without its name, since it explains why a queue is not cleaned. */
export function holder(grant: Grant, holdName: string): string {
  const [kind, name = ''] = holderName(holdName).split(' ');
  return (kind === 'group' ? seesGroup : covers)(grant, name) ? holdName : HIDDEN_READER;
}

export function holds<Hold extends { name: string }>(grant: Grant, all: readonly Hold[]): Hold[] {
  return all.map((hold) => ({ ...hold, name: holder(grant, hold.name) }));
}

export function queueNames(grant: Grant, { names }: { names: string[] }): { names: string[] } {
  return { names: names.filter((name) => covers(grant, name)) };
}

export function queue(grant: Grant, description: QueueDescription): QueueDescription {
  const partitions = description.partitions.map((one) => ({ ...one, holds: holds(grant, one.holds) }));
  return { ...description, partitions };
}

export function cleaned(grant: Grant, pass: CleanQueueResponse): CleanQueueResponse {
  return { ...pass, heldBy: [...new Set(pass.heldBy.map((name) => holder(grant, name)))] };
}

export function groups(grant: Grant, all: { groups: GroupDescription[] }): typeof all {
  return { groups: all.groups.filter(({ queue, name }) => covers(grant, queue) && seesGroup(grant, name)) };
}

export function backends(grant: Grant, all: { backends: BackendDescription[] }): typeof all {
  return { backends: all.backends.map((backend) => ({ ...backend, shards: within(grant, backend.shards) })) };
}

export function deployment(grant: Grant, whole: DeploymentStatus): DeploymentStatus {
  const covered = (name: string): boolean => covers(grant, name);
  // A failure quotes its record, and its message may quote anything that the code has read.
  const cause = (blocked: Blocked): Blocked =>
    queuesOf(whole).every(covered)
      ? blocked
      : { code: blocked.code, tries: blocked.tries, message: HIDDEN_CAUSE, stack: '' };
  const shard = ({ inputs, replicas, ...rest }: ShardStatus): ShardStatus => ({
    ...rest,
    inputs: inputs.filter(({ queue }) => covered(queue)),
    replicas: replicas.map((replica) => ({ ...replica, blocked: replica.blocked && cause(replica.blocked) })),
  });
  return {
    ...whole,
    inputs: whole.inputs.filter(covered),
    outputs: whole.outputs.filter(covered),
    tables: whole.tables.filter(covered),
    deadLetter: whole.deadLetter !== undefined && covered(whole.deadLetter) ? whole.deadLetter : undefined,
    shards: whole.shards.map(shard),
  };
}

export function deployments(grant: Grant, all: Pick<Status, 'deployments'>): typeof all {
  return { deployments: within(grant, all.deployments).map((one) => deployment(grant, one)) };
}

/** Problems and failures are free text, which may name anything. */
export function status(grant: Grant, whole: Status): Status {
  return {
    nodes: whole.nodes.map((node) => ({ ...node, problems: [] })),
    queues: within(grant, whole.queues).map((one) => ({ ...one, stuckHolds: holds(grant, one.stuckHolds) })),
    ...deployments(grant, whole),
    moves: within(grant, whole.moves),
    failures: [],
    problems: [],
  };
}

export function samples(grant: Grant | undefined, all: Sample[]): Sample[] {
  if (!grant || !isLimited(grant)) return all;
  return all.filter(({ labels }) => {
    const names = [labels.queue, labels.deployment].filter((name) => name !== undefined);
    return names.length > 0 && names.every((name) => covers(grant, name));
  });
}

export function errorView(error: unknown): unknown {
  if (!(error instanceof DeadheatError)) return error;
  const { code, message } = error;
  if (code === 'QUEUE_NOT_FOUND' || code === 'DEPLOYMENT_NOT_FOUND')
    return new DeadheatError(code, withoutKnownNames(message));
  if (code !== 'QUEUE_IN_USE') return error;
  return new DeadheatError(code, 'A deployment uses this queue, and needs it as it is. Undeploy that first.');
}

function within<Named extends { readonly name: string }>(grant: Grant, all: readonly Named[]): Named[] {
  return all.filter(({ name }) => covers(grant, name));
}
