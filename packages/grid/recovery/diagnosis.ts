import { type DeploymentEntry, holdNameOf, partitionLogs, queuesWrittenBy } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import { holdIn } from '../../client/holds.js';
import { logOfPartition } from '../../client/partition-reader.js';
import { isHalt } from '../../engine/audit.js';
import { checksumOfInputs } from '../../engine/origin.js';
import { unpackMark } from '../../engine/time/mark.js';
import type { Cursor, LastWrite, LogRef } from '../../protocol/generated/deadheat/v1/log.js';
import type { Replay_Output as Published } from '../../protocol/generated/deadheat/v1/stored.js';
import type { Twin } from '../progress.js';
import { type Misfit, misfitOf } from './inputs.js';
import { inspect, isAhead, isBehind, NO_WRITE, pendingIn } from './outputs.js';
import { type Standing, standingOf, unlessMissing } from './standing.js';

interface Place {
  readonly queue: string;
  readonly partition: number;
  readonly log: LogRef;
}

export interface Input extends Place {
  readonly cursor: Cursor;
  readonly misfit: Misfit | undefined;
  /** Where its hold is, which it has reached at some time. */
  readonly held: number;
}

/** An output partition that has fewer of the shard's batches than its last step counts, or more. */
export interface Output extends Place {
  readonly side: 'behind' | 'ahead';
  readonly last: LastWrite;
  /** Whether the batch that the last step holds for it is to be written. */
  readonly publishes: boolean;
  /** Of one that is ahead: what it has already, if that is known. */
  readonly published?: Published;
}

/** How one shard's stores fit together. */
export interface Diagnosis extends Standing {
  readonly shard: number;
  readonly inputs: readonly Input[];
  readonly outputs: readonly Output[];
  /** The reports of the replicas that have halted. */
  readonly halted: readonly NonNullable<Twin['report']>[];
}

export function writerOf({ id }: DeploymentEntry, shard: number): string {
  return `${id}.${shard}`;
}

/** Changes nothing, and finds nothing in a healthy shard, however busy it is. */
export async function diagnose(
  cluster: Cluster,
  deployment: DeploymentEntry,
  shard: number,
  twins: readonly Twin[],
): Promise<Diagnosis> {
  const { logs } = cluster;
  const halted = twins.flatMap(({ report }) => (report?.blocked && isHalt(report.blocked) ? report : []));
  const places = deployment.inputs.map((queue) => ({
    queue,
    partition: shard,
    log: logOfPartition(cluster.knownQueue(queue), shard),
  }));
  const infos = await Promise.all(places.map(({ log }) => unlessMissing(logs.call(log, 'describe', {}))));
  const standing = await standingOf(logs, deployment, shard, twins);
  const inputs = await Promise.all(
    places.map(async (place, index): Promise<Input> => {
      const [{ log }, info] = [place, infos[index]];
      const held = (info && holdIn(info, holdNameOf(deployment))?.cursor?.offset) ?? 0;
      const cursor = standing.step.cursors[log.id] ?? { offset: deployment.starts[log.id] ?? 0 };
      const misfit = await misfitOf(logs, log, cursor, holdNameOf(deployment));
      // A running shard leaves this cursor behind, and cleaning follows it.
      const passed = misfit && misfit.kind !== 'lost' && halted.length === 0;
      return { ...place, cursor, held, misfit: passed ? undefined : misfit };
    }),
  );
  const diagnosis = { ...standing, shard, inputs, halted, outputs: [] };
  // A sink's position is known only from before this call, so its dead letters can be compared only while it stands still.
  if (deployment.kind === 'sink' && halted.length === 0) return diagnosis;
  return { ...diagnosis, outputs: await misfitOutputs(cluster, deployment, diagnosis, twins) };
}

async function misfitOutputs(
  cluster: Cluster,
  deployment: DeploymentEntry,
  { shard, step, inputs }: Diagnosis,
  twins: readonly Twin[],
): Promise<Output[]> {
  const { logs } = cluster;
  const places = queuesWrittenBy(deployment).flatMap((queue) =>
    partitionLogs(cluster.knownQueue(queue)).map((log, partition) => ({ queue, partition, log })),
  );
  const lasts = await Promise.all(
    places.map(({ log }) => unlessMissing(inspect(logs, log, writerOf(deployment, shard)))),
  );
  const later = await standingOf(logs, deployment, shard, twins);
  // A step that read lost records came before the restore, so it was published, and readers may have had its batches.
  const predatesRestore = inputs.some(({ misfit }) => misfit?.kind === 'lost');
  const found = places.map(async (place, index): Promise<Output[]> => {
    const last = lasts[index] ?? NO_WRITE;
    const pending = pendingIn(step, place.log) !== undefined;
    if (isBehind(last, step, place.log))
      return [{ ...place, side: 'behind', last, publishes: pending && !predatesRestore }];
    if (!isAhead(last, later.step, place.log)) return [];
    const published = await publishedIn(cluster, deployment, inputs, last);
    const goesFurther = inputs.some(({ queue, cursor }) => published && cursor.offset > published.offsets[queue]!);
    return [{ ...place, side: 'ahead', last, published, publishes: pending && goesFurther && !predatesRestore }];
  });
  return (await Promise.all(found)).flat();
}

/** An input may have gone back too, and what has refilled it is new to every output. */
async function publishedIn(
  { logs }: Cluster,
  deployment: DeploymentEntry,
  inputs: readonly Input[],
  { origin }: LastWrite,
): Promise<Published | undefined> {
  if (origin?.inputs !== checksumOfInputs(inputs.map(({ log }) => log))) return undefined;
  const offsets: Record<string, number> = {};
  let { watermark = -Infinity } = origin;
  if (Number.isFinite(watermark)) watermark = unpackMark(watermark).mark;
  for (const [index, { queue, log }] of inputs.entries()) {
    const cursor = origin.cursors[index]!;
    const misfit = await misfitOf(logs, log, cursor, holdNameOf(deployment));
    offsets[queue] = misfit?.kind === 'lost' ? misfit.resumeAt.offset : cursor.offset;
  }
  return { offsets, watermark };
}
