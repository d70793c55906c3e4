import { type DeploymentEntry, partitionLogs } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import { cursorAt } from '../../client/cursors.js';
import { isActive } from '../../client/deployments.js';
import { DeadheatError } from '../../protocol/errors.js';
import type { SkipRequest, SkipResponse } from '../../protocol/generated/deadheat/v1/grid.js';
import { directiveOf, offsetOf, type Twin } from '../progress.js';
import { type Ask, giveOrder, type Plan, shardsOf } from './order.js';

type Skipping = Plan<Omit<SkipResponse, 'applied'>>;

/** Passes over the record or timer that blocks each shard. It names them, so a shard that has moved on loses nothing. */
export function skip(cluster: Cluster, request: SkipRequest, ask: Ask): Promise<SkipResponse> {
  const plan = async (deployment: DeploymentEntry, twins: readonly Twin[][]): Promise<Skipping> => {
    const shards = shardsOf(deployment, request.shard);
    const plans = (
      await Promise.all(shards.map((shard) => planShard(cluster, deployment, shard, twins[shard]!)))
    ).flatMap((one) => one ?? []);
    if (plans.length === 0)
      throw nothingToSkip(
        cluster,
        deployment,
        shards.flatMap((shard) => twins[shard]!),
      );
    return {
      directives: plans.flatMap(({ directives }) => directives),
      answer: {
        skipped: plans.flatMap(({ answer }) => answer.skipped),
        timers: plans.flatMap(({ answer }) => answer.timers),
      },
    };
  };
  return giveOrder(cluster, ask, { verb: 'skip', request, plan });
}

async function planShard(
  cluster: Cluster,
  { directives }: DeploymentEntry,
  shard: number,
  twins: readonly Twin[],
): Promise<Skipping | undefined> {
  // What blocks a replica that has an order still to carry out may not block it afterwards.
  const latest = Math.max(directiveOf(twins), directives?.at(-1)?.number ?? 0);
  for (const { report } of twins) {
    if (!report?.blocked || (report.directive ?? 0) < latest) continue;
    const { record, timer } = report.blocked;
    if (timer) {
      return {
        directives: [{ kind: 'skip-timer', shard, timer: { ...timer, key: timer.key ?? null } }],
        answer: { skipped: [], timers: [{ shard, ...timer }] },
      };
    }
    if (!record) continue;
    const { queue, partition, offset, key } = record;
    const log = partitionLogs(cluster.knownQueue(queue))[partition]!;
    // A healthy twin has handled it.
    if ((offsetOf(twins, log.id) ?? 0) > offset) continue;
    return {
      directives: [{ kind: 'skip', shard, log: log.id, offset, next: await cursorAt(cluster.logs, log, offset + 1) }],
      answer: { skipped: [{ queue, partition, offset, key }], timers: [] },
    };
  }
  return undefined;
}

function nothingToSkip({ catalog }: Cluster, deployment: DeploymentEntry, twins: readonly Twin[]): DeadheatError {
  const { name } = deployment;
  if (!isActive(catalog, deployment))
    return new DeadheatError('NOT_RUNNING', `${name} is paused, so nothing blocks it. Resume it, and then skip.`);
  const blocked = twins.find(({ report }) => report?.blocked)?.report?.blocked;
  const other = blocked ? ` A replica is failing for another reason: ${blocked.message}` : '';
  return new DeadheatError(
    'NOT_BLOCKED',
    `No record or timer blocks ${name}, so nothing was skipped. To pass over records, use \`deadheat reset\`.${other}`,
  );
}
