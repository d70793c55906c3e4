import { type DeploymentEntry, holdNameOf, partitionLogs, queuesOf, stateLogs } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import { takeHold } from '../../client/holds.js';
import { createPartitions } from '../../client/queue-admin.js';
import { encodeSwap } from '../../client/register.js';
import { DeadheatError } from '../../protocol/errors.js';
import { type Cursor, Outcome } from '../../protocol/generated/deadheat/v1/log.js';
import { type Replay, Step } from '../../protocol/generated/deadheat/v1/stored.js';
import { REGISTER_POLICY } from '../../protocol/policy.js';
import { encode } from '../../protocol/wire.js';
import { holdBack } from '../orders/reset.js';
import { type Diagnosis, writerOf } from './diagnosis.js';
import { inspect, lastWriteFor } from './outputs.js';

/** Makes the logs and holds that are younger than the backup. */
export async function replaceMissing(cluster: Cluster, deployment: DeploymentEntry): Promise<void> {
  const { logs } = cluster;
  await Promise.all([
    ...queuesOf(deployment).map((name) => createPartitions(logs, cluster.knownQueue(name))),
    ...stateLogs(deployment).map((log) => logs.call(log, 'create', REGISTER_POLICY)),
  ]);
  const inputs = deployment.inputs.flatMap((name) => partitionLogs(cluster.knownQueue(name)));
  await Promise.all(inputs.map((log) => takeHold(logs, log, holdNameOf(deployment), 'earliest')));
}

/** By log id: where the shard goes on in each input that its cursor doesn't fit. */
export function mendedCursors({ inputs }: Diagnosis): Record<string, Cursor> {
  return Object.fromEntries(inputs.flatMap(({ log, misfit }) => (misfit ? [[log.id, misfit.resumeAt]] : [])));
}

/**
 * Makes a shard's stores fit together, all but a sink's position. The shard stays halted until the last write, so one
 * that is cut short can be diagnosed and mended again.
 */
export async function mend(cluster: Cluster, deployment: DeploymentEntry, diagnosis: Diagnosis): Promise<void> {
  const { logs } = cluster;
  const { shard, step, inputs, outputs } = diagnosis;
  const renumber = (side: 'behind' | 'ahead'): Promise<unknown> =>
    Promise.all(
      outputs
        .filter((output) => output.side === side)
        .map(({ log, last, publishes }) =>
          inspect(logs, log, writerOf(deployment, shard), { from: last, to: lastWriteFor(step, log, publishes) }),
        ),
    );
  await Promise.all(
    inputs.map(({ log, cursor, misfit }) =>
      holdBack(logs, deployment, { log, to: (misfit?.resumeAt ?? cursor).offset }),
    ),
  );
  // Whether to publish a batch that is behind depends on the cursors, and those that are ahead need the replay.
  await renumber('behind');
  await mendStep(cluster, deployment, diagnosis);
  await renumber('ahead');
}

async function mendStep({ logs, world }: Cluster, deployment: DeploymentEntry, diagnosis: Diagnosis): Promise<void> {
  const { shard, step, at, outputs } = diagnosis;
  const cursors = mendedCursors(diagnosis);
  if (!at || (Object.keys(cursors).length === 0 && !outputs.some(({ published }) => published))) return;
  const mended = { ...step, cursors: { ...step.cursors, ...cursors }, replay: replayOf(diagnosis) };
  const token = { writer: world.randomId(), sequence: 1, pinned: false };
  const swap = { token, batch: encodeSwap(encode(Step, mended), []), offset: at.offset, link: at.link };
  const { outcome } = await logs.call(stateLogs(deployment)[shard]!, 'push', swap);
  if (outcome !== Outcome.STORED)
    throw new DeadheatError('UNAVAILABLE', `Shard ${shard} of ${deployment.name} has just taken a step. Ask again.`);
}

/** An earlier replay may be unfinished, and must not take what has refilled an input for old. */
function replayOf({ step, inputs, outputs }: Diagnosis): Replay | undefined {
  const replay: Replay = structuredClone(step.replay ?? { outputs: {} });
  for (const { offsets } of Object.values(replay.outputs)) {
    for (const { queue, misfit } of inputs) if (misfit?.kind === 'lost') delete offsets[queue];
  }
  for (const { log, side, published } of outputs) {
    if (published) replay.outputs[log.id] = published;
    else if (side === 'behind') delete replay.outputs[log.id];
  }
  return Object.keys(replay.outputs).length > 0 ? replay : undefined;
}
