import { isDeepStrictEqual } from 'node:util';
import { groupHoldName, groupOfRosterKey } from '../../client/group-roster.js';
import { AT, Batch, HAS_LATENESS } from '../../protocol/batch.js';
import { DeadheatError } from '../../protocol/errors.js';
import { FORMATS } from '../../protocol/formats.js';
import {
  type HoldChange,
  type LogAppend,
  type LogPush,
  type MoveStep,
  type Pin,
  Policy,
} from '../../protocol/generated/deadheat/v1/log.js';
import { checkMayChangeGroup, denied, type Grant } from '../../protocol/grant.js';
import { checkName } from '../../protocol/names.js';
import { REGISTER_POLICY } from '../../protocol/policy.js';
import { isShardWriter } from '../../protocol/writers.js';

// What an operation on a log must keep to, beyond the token's role and prefixes. Each throws if it doesn't.

const ROSTER_VALUE = Buffer.of(FORMATS.roster);

function posingAsShard(grant: Grant, sign: string): DeadheatError {
  return denied(grant, `can't write as a handler's shard does, with ${sign}.`);
}

export function producersPush(grant: Grant, { token, batch }: Pick<LogPush, 'token' | 'batch'>): void {
  if (isShardWriter(token?.writer ?? '')) throw posingAsShard(grant, 'a writer of 16 characters, a dot and a number');
  // The log refuses a batch that is too short or damaged.
  if (batch.length < AT.body) return;
  const { watermark, flags } = new Batch(batch);
  if (watermark !== -Infinity || flags & HAS_LATENESS) throw posingAsShard(grant, 'a watermark or lateness');
}

export function producersAppend(grant: Grant, append: LogAppend): void {
  if (append.after === undefined) throw posingAsShard(grant, 'no `after`');
  if (append.inspection || append.origin) throw posingAsShard(grant, 'an `inspection` or `origin`');
  producersPush(grant, append);
}

/** A store's pins are all in one place. A gateway later writes as the pin's writer, with the cluster's own token. */
export function queuesOwnPin(grant: Grant, { key, writer }: Pick<Pin, 'key' | 'writer'>, queueId: string): void {
  if (!key.startsWith(`${queueId} `)) throw denied(grant, "can't reach one queue's idempotency keys through another.");
  if (isShardWriter(writer) || isShardWriter(`${writer}.0`)) throw posingAsShard(grant, 'a writer of 16 characters');
}

/** An append looks there while a move is bringing the pins over. */
export function pinSearch(grant: Grant, { step }: MoveStep, queueId: string): void {
  if (step?.$case !== 'findPin') throw denied(grant, "can't take a move's steps. Ask a gateway for the move.");
  queuesOwnPin(grant, { key: step.value.key, writer: '' }, queueId);
}

export function groupsHold(grant: Grant, { name }: HoldChange): void {
  const mark = groupHoldName('');
  if (!name.startsWith(mark)) throw denied(grant, "can't change a deployment's hold, only a group's.");
  checkName(name.slice(mark.length), 'group');
  checkMayChangeGroup(grant, name.slice(mark.length));
}

/** Whoever makes a log first chooses how it is cleaned, for all who come later. */
export function registersPolicy(grant: Grant, policy: Policy): void {
  if (!isDeepStrictEqual(Policy.encode(policy).finish(), Policy.encode(REGISTER_POLICY).finish()))
    throw denied(grant, "can't choose how a register is cleaned.");
}

/** A queue's groups share one register, so a swap must leave the others' part whole and readable. */
export function rosterSwap(grant: Grant, push: LogPush): void {
  const batch = Batch.verified(push.batch);
  const malformed = new DeadheatError('INVALID_ARGUMENT', "This is no change to a group's members.");
  if (batch.span !== 1 || batch.count === 0 || !batch.wellFormed) throw malformed;
  if (batch.keyAt(0) !== '' || !batch.valueAt(0)?.equals(ROSTER_VALUE)) throw malformed;
  for (let index = 1; index < batch.count; index++) {
    const [key, text] = [batch.keyAt(index) ?? '', batch.textAt(index)];
    const group = groupOfRosterKey(key);
    checkName(group, 'group');
    checkMayChangeGroup(grant, group);
    if (key !== group && text !== null && !isMember(text)) throw malformed;
  }
}

function isMember(text: string): boolean {
  try {
    const { at, partitions } = JSON.parse(text);
    return Number.isFinite(at) && partitions.every(Number.isInteger);
  } catch {
    return false;
  }
}
