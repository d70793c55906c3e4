import type { DeploymentEntry, QueueEntry } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import { pagesUpToNow } from '../../client/consume.js';
import type { Redrive } from '../../client/directives.js';
import type { Logs } from '../../client/logs.js';
import { confirmationNeeded } from '../../client/order-text.js';
import { logOfPartition, PartitionReader, recordsOf } from '../../client/partition-reader.js';
import { formatOf } from '../../client/queue-format.js';
import { DeadheatError } from '../../protocol/errors.js';
import type { RedriveRequest, RedriveResponse } from '../../protocol/generated/deadheat/v1/grid.js';
import { plural } from '../../protocol/text.js';
import type { DeadLetter } from '../../sdk/racing.js';
import { type Ask, giveOrder, type Plan } from './order.js';

/** Has a deployment handle again those of its dead letters that no redrive has taken. */
export function redrive(cluster: Cluster, request: RedriveRequest, ask: Ask): Promise<RedriveResponse> {
  const plan = async (deployment: DeploymentEntry): Promise<Plan<{ records: number }>> => {
    const { name, deadLetter } = deployment;
    if (deadLetter === undefined) {
      const remedy = 'Give it `deadLetter: queue`, or use `deadheat reset` to handle records again.';
      throw new DeadheatError('INVALID_ARGUMENT', `${name} has no dead-letter queue. ${remedy}`);
    }
    const queue = cluster.knownQueue(deadLetter);
    const ranges: Record<string, Redrive['ranges'][string]> = {};
    const redriven = { ...deployment.redriven };
    let records = 0;
    for (const partition of queue.backends.keys()) {
      const log = logOfPartition(queue, partition);
      const { start, end } = await cluster.logs.call(log, 'describe', {});
      const unseen = { from: Math.max(start, redriven[log.id] ?? 0), until: end };
      records += await countLetters(cluster.logs, queue, partition, unseen, deployment.id);
      // From the start, since an earlier redrive may still be under way. A shard never takes a letter twice.
      ranges[log.id] = { from: start, until: end };
      redriven[log.id] = end;
    }
    if (records === 0) return { directives: [], answer: { records } };
    if (request.confirm)
      return { directives: [{ kind: 'redrive', ranges }], changes: { redriven }, answer: { records } };
    throw confirmationNeeded([
      `This would have ${name} handle ${plural(records, 'dead letter')} from queue ${deadLetter} again.`,
      'They come out of order: after the later records of their keys, which have been handled meanwhile.',
      `Other readers of its input see no repeats. A letter that fails again goes back to ${deadLetter}.`,
    ]);
  };
  return giveOrder(cluster, ask, { verb: 'redrive', request, plan });
}

/** Several deployments may share the queue. */
async function countLetters(
  logs: Logs,
  queue: QueueEntry,
  partition: number,
  { from, until }: Redrive['ranges'][string],
  owner: string,
): Promise<number> {
  let count = 0;
  for await (const { page } of pagesUpToNow(logs, new PartitionReader(queue, partition, { offset: from }))) {
    for (const records of recordsOf(formatOf(queue), partition, page, until))
      count += records.filter(({ value }) => (value as DeadLetter | null)?.deploymentId === owner).length;
  }
  return count;
}
