import { type DeploymentEntry, holdNameOf, stateLogs } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import { cursorAt } from '../../client/cursors.js';
import { aKind, isActive } from '../../client/deployments.js';
import { changeUntilSettled, holdIn } from '../../client/holds.js';
import type { Logs } from '../../client/logs.js';
import { confirmationNeeded } from '../../client/order-text.js';
import { logOfPartition } from '../../client/partition-reader.js';
import { readRegisterValue } from '../../client/register.js';
import { type From, seekTarget } from '../../client/start-offset.js';
import { decodeStep } from '../../engine/step-register.js';
import { DeadheatError } from '../../protocol/errors.js';
import type { ResetRequest, ResetResponse, ResetResponse_Move } from '../../protocol/generated/deadheat/v1/grid.js';
import type { HoldChange, LogInfo, LogRef } from '../../protocol/generated/deadheat/v1/log.js';
import type { Step } from '../../protocol/generated/deadheat/v1/stored.js';
import { knownNames } from '../../protocol/names.js';
import { offsetOf, type Twin } from '../progress.js';
import { type Ask, giveOrder, type Plan, shardsOf } from './order.js';
import { previewReset } from './reset-preview.js';

interface Move extends ResetResponse_Move {
  readonly log: LogRef;
}

/** Moves a deployment to another place in its inputs. */
export function reset(cluster: Cluster, request: ResetRequest, ask: Ask): Promise<ResetResponse> {
  const { catalog, logs } = cluster;
  const plan = async (
    deployment: DeploymentEntry,
    twins: readonly Twin[][],
  ): Promise<Plan<Omit<ResetResponse, 'applied'>>> => {
    const clearState = clearsState(deployment, request);
    const moves = await planMoves(cluster, deployment, request, twins);
    const rewinds = moves.filter(({ from, to }) => to < from);
    const preview = previewReset(deployment, moves, request.state);
    if (deployment.kind === 'handler' && rewinds.length > 0 && request.state === '') {
      const choice = [
        'Its state has counted those records already. Choose what becomes of it:',
        "  --keep-state (state: 'keep')    they are applied to it a second time",
        "  --clear-state (state: 'clear')  it is deleted, with its timers, and built anew from there",
      ];
      throw new DeadheatError('INVALID_ARGUMENT', [...preview, ...choice].join('\n'));
    }
    if (!request.confirm) throw confirmationNeeded(preview);

    await Promise.all(rewinds.map((move) => holdBack(logs, deployment, move)));
    const offsets = Object.fromEntries(moves.map(({ log, to }) => [log.id, to]));
    // A running shard may pass such an offset before it hears, and nobody has agreed to repeat those records.
    const onward = isActive(catalog, deployment) ? moves.filter(({ from, to }) => to >= from) : [];
    const cursors = Object.fromEntries(
      await Promise.all(moves.map(async ({ log, to }) => [log.id, await cursorAt(logs, log, to)] as const)),
    );
    const directive = {
      kind: 'reset',
      offsets,
      cursors,
      clearState,
      forwardOnly: onward.map(({ log }) => log.id),
    } as const;
    return {
      directives: [directive],
      answer: { moves: moves.map(({ log: _, ...move }) => move), stateCleared: clearState },
    };
  };
  return giveOrder(cluster, ask, { verb: 'reset', request, plan });
}

function clearsState(deployment: DeploymentEntry, { state }: ResetRequest): boolean {
  if (!['', 'keep', 'clear'].includes(state))
    throw new DeadheatError('INVALID_ARGUMENT', "A reset's state must be 'keep' or 'clear'.");
  if (state !== 'clear' || deployment.kind === 'handler') return state === 'clear';
  const cause = `${deployment.name} is ${aKind(deployment)}, and has no state to clear.`;
  throw new DeadheatError('INVALID_ARGUMENT', `${cause} What it has written stays, so undo that yourself.`);
}

async function planMoves(
  cluster: Cluster,
  deployment: DeploymentEntry,
  request: ResetRequest,
  twins: readonly Twin[][],
): Promise<Move[]> {
  const { logs } = cluster;
  const place = placeIn(request);
  const queues = inputsIn(deployment, request).map((name) => cluster.knownQueue(name));
  const movesOf = async (partition: number): Promise<Move[]> => {
    const stored = await storedOffsets(logs, deployment, partition);
    return Promise.all(
      queues.map(async (queue) => {
        const log = logOfPartition(queue, partition);
        const { offset: to, info } = await seekTarget(logs, queue, partition, place);
        // A sink's position is in a database that only its replicas can reach, and its hold follows that.
        const known = stored
          ? stored[log.id]?.offset
          : (offsetOf(twins[partition]!, log.id) ?? holdIn(info, holdNameOf(deployment))?.cursor?.offset);
        return { queue: queue.name, partition, from: known ?? deployment.starts[log.id] ?? 0, to, log };
      }),
    );
  };
  return (await Promise.all(shardsOf(deployment, request.shard).map(movesOf))).flat();
}

async function storedOffsets(
  logs: Logs,
  deployment: DeploymentEntry,
  shard: number,
): Promise<Step['cursors'] | undefined> {
  const log = stateLogs(deployment)[shard];
  if (!log) return undefined;
  const { value } = await readRegisterValue(logs, log);
  return decodeStep(value).cursors;
}

function placeIn({ to }: ResetRequest): From {
  if (to?.$case === 'offset') return to.value;
  if (to?.$case === 'timestamp') return { timestamp: to.value };
  if (to?.value) return to.$case;
  throw new DeadheatError('INVALID_ARGUMENT', "Say where to reset to: 'earliest', 'latest', an offset or a timestamp.");
}

function inputsIn({ name, inputs }: DeploymentEntry, { queue, to }: ResetRequest): readonly string[] {
  if (inputs.includes(queue)) return [queue];
  if (queue === '' && (inputs.length === 1 || to?.$case !== 'offset')) return inputs;
  const cause =
    queue === ''
      ? `An offset belongs to one input of ${name}, so name it (--queue on the command line).`
      : `${name} does not read a queue ${JSON.stringify(queue.slice(0, 120))}.`;
  throw new DeadheatError('INVALID_ARGUMENT', `${cause} ${knownNames(inputs, 'inputs')}`);
}

/** So that cleaning doesn't remove what the shard is about to read again. */
export async function holdBack(
  logs: Logs,
  deployment: DeploymentEntry,
  { log, to }: Pick<Move, 'log' | 'to'>,
): Promise<void> {
  const name = holdNameOf(deployment);
  let sought: number | undefined;
  const seek = (info: LogInfo): HoldChange['change'] => {
    const hold = holdIn(info, name);
    sought ??= hold?.epoch;
    return hold && hold.epoch === sought && hold.cursor!.offset > to ? { $case: 'seek', value: to } : undefined;
  };
  await changeUntilSettled(logs, log, name, seek);
}
