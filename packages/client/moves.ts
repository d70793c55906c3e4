import { DeadheatError, toDeadheatError } from '../protocol/errors.js';
import { type LogRef, type MoveState, Move_Phase as Phase } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime, sleep } from '../protocol/lifetime.js';
import { checkName } from '../protocol/names.js';
import type { LogKind } from '../protocol/operations.js';
import type { Catalog } from './catalog.js';
import { partitionLogs, stateLogs } from './catalog-entries.js';
import type { Cluster } from './cluster.js';
import { aKind, knownDeployment } from './deployments.js';
import type { Logs } from './logs.js';
import type { MoveEntry, ShardName } from './move-entries.js';
import { moveSide } from './move-step.js';

/** Each mover holds a parcel of every move in memory. */
const MOVES_MAX = 32;
const PROGRESS_EVERY_MS = 250;

export interface MoveOrder extends ShardName {
  readonly to: string;
}

export interface Moved extends MoveOrder {
  /** The same as `to` if it was there already, or if its move away was called off. */
  readonly from: string;
}

export interface MoveProgress {
  readonly phase: 'copying' | 'sealed' | 'finishing';
  readonly copiedRecords: number;
  readonly records: number;
}

export function placeOfShard({ kind, name, shard }: ShardName): string {
  return kind === 'queue' ? `partition ${shard} of queue ${name}` : `the state of shard ${shard} of ${name}`;
}

/** The reference with the backend that the log is on now. */
export function located(catalog: Catalog, log: LogRef): LogRef {
  return catalog.get('location', log.id)?.log ?? log;
}

/** Records the wish, and gives the move that decides it. To ask for the backend that a shard is leaving calls its move off. */
export async function orderMove(cluster: Cluster, order: MoveOrder): Promise<MoveEntry | undefined> {
  const { catalog, logs } = cluster;
  const { kind, name, shard, to } = order;
  checkName(to, 'backend');
  await catalog.catchUp();
  const { log: current } = find(cluster, order);
  if (current.backend !== to && !catalog.get('move', current.id)) {
    checkCanStart(cluster, kind, current.backend, to);
    // Better now than with a move that pauses the cleaner and can't go on.
    await lookAtBoth(logs, current, to, catalog.version);
  }
  return catalog.update((edit) => {
    const { log, owner } = find(cluster, order);
    const running = catalog.get('move', log.id);
    if (running?.to === to) return running;
    if (running?.log.backend === to) {
      if (!running.calledOff) edit.set('move', log.id, { ...running, calledOff: true });
      return running;
    }
    if (running) {
      const remedy = `Wait for that, or call it off with --to ${running.log.backend}.`;
      throw new DeadheatError('MOVE_CONFLICT', `A move is taking ${placeOfShard(order)} to ${running.to}. ${remedy}`);
    }
    if (log.backend === to) return undefined;
    checkCanStart(cluster, kind, log.backend, to);
    const move = { kind, name, shard, to, log, owner, number: edit.version };
    edit.set('move', log.id, move);
    return move;
  });
}

/** Resolves once the shard lives wholly on the backend that was asked for. The supervisors do the work. */
export async function awaitMove(
  cluster: Cluster,
  order: MoveOrder,
  move: MoveEntry | undefined,
  { lifetime = cluster.lifetime, onProgress }: { lifetime?: Lifetime; onProgress?(progress: MoveProgress): void } = {},
): Promise<Moved> {
  if (!move) return { ...order, from: order.to };
  const { catalog } = cluster;
  const callsOff = order.to !== move.to;
  const waiting = lifetimeWhile(catalog, lifetime, () => isUnderWay(catalog, move));
  const logs = cluster.logs.within(waiting);
  try {
    // Looking also finds out when a backend has stopped answering. A move that is called off needs only its source.
    for (;;) {
      await sleep(cluster.world, PROGRESS_EVERY_MS, waiting);
      if (callsOff) await moveSide(logs, move.log, move.number)('look', {});
      else await progressOf(logs, move).then(onProgress);
    }
  } catch (error) {
    if (isUnderWay(catalog, move)) throw heldUp(move, toDeadheatError(error));
  } finally {
    waiting.end();
  }
  const arrived = (catalog.get('location', move.log.id)?.number ?? 0) >= move.number;
  if (arrived !== callsOff) return { ...order, from: move.log.backend };
  const outcome = arrived
    ? `It was too late to call the move off, so ${placeOfShard(order)} is on backend ${move.to}. Move it back.`
    : `The move of ${placeOfShard(order)} was called off, or it was deleted.`;
  throw new DeadheatError('MOVE_CONFLICT', outcome);
}

export function isUnderWay(catalog: Catalog, { log, number }: MoveEntry): boolean {
  return catalog.get('move', log.id)?.number === number;
}

/** Ends once the catalog no longer shows something. */
export function lifetimeWhile(catalog: Catalog, parent: Lifetime, holds: () => boolean): Lifetime {
  const lifetime = new Lifetime(parent);
  lifetime.onEnd(catalog.changes.listen(() => holds() || lifetime.end()));
  if (!holds()) lifetime.end();
  return lifetime;
}

export async function progressOf(logs: Logs, move: MoveEntry): Promise<MoveProgress> {
  const [original, { move: staging, records }] = await lookAtBoth(logs, move.log, move.to, move.number);
  const begun = staging?.number === move.number;
  if (begun && staging.phase === Phase.SETTLED) return { phase: 'finishing', copiedRecords: records, records };
  const phase = original.move?.phase === Phase.SEALED ? 'sealed' : 'copying';
  return { phase, copiedRecords: begun ? records : 0, records: original.records };
}

function lookAtBoth(logs: Logs, log: LogRef, to: string, number: number): Promise<[MoveState, MoveState]> {
  const look = (backend: string): Promise<MoveState> => moveSide(logs, { ...log, backend }, number)('look', {});
  return Promise.all([look(log.backend), look(to)]);
}

function heldUp({ log }: MoveEntry, { code, message }: DeadheatError): DeadheatError {
  const remedy = `The move goes on when it can. To call it off, move the shard to ${log.backend}.`;
  return new DeadheatError(code, `${message} ${remedy}`);
}

function find(cluster: Cluster, { kind, name, shard }: ShardName): { log: LogRef; owner: string } {
  const owner = kind === 'queue' ? cluster.knownQueue(name) : knownDeployment(cluster.catalog, name);
  const logs = 'backends' in owner ? partitionLogs(owner) : stateLogs(owner);
  if ('kind' in owner && logs.length === 0) {
    const remedy = "Only a handler's or an effect's state can be moved.";
    throw new DeadheatError(
      'INVALID_ARGUMENT',
      `${name} is ${aKind(owner)}, and keeps nothing in a backend. ${remedy}`,
    );
  }
  const log = logs[shard];
  if (log) return { log: located(cluster.catalog, log), owner: owner.id };
  const unit = kind === 'queue' ? 'partition' : 'shard';
  const range = logs.length === 1 ? `only ${unit} 0` : `${unit}s 0 to ${logs.length - 1}`;
  throw new DeadheatError('INVALID_ARGUMENT', `${name} has no ${unit} ${shard}. It has ${range}.`);
}

function checkCanStart(cluster: Cluster, kind: LogKind, backend: string, to: string): void {
  const { catalog } = cluster;
  cluster.checkBackend(kind, to);
  const storeOf = (name: string): string | undefined => catalog.get('backend', `${kind}/${name}`)?.storeId;
  if (storeOf(backend) === storeOf(to))
    throw new DeadheatError('INVALID_ARGUMENT', `Backends ${backend} and ${to} are one store. Choose another.`);
  if (catalog.all('move').length >= MOVES_MAX)
    throw new DeadheatError('TOO_LARGE', `At most ${MOVES_MAX} shards move at once. Wait for one to arrive.`);
}
