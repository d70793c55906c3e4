import { DeadheatError } from '../protocol/errors.js';
import type { Hold, HoldChange } from '../protocol/generated/deadheat/v1/log.js';
import { LIMITS } from '../protocol/limits.js';
import type { Draft } from './draft.js';
import { pastTheEnd } from './head.js';

/** Holds live in the head, so none can appear between the cleaner's check and its commit. */
export function changeHold(draft: Draft, { name, epoch, change }: HoldChange): void {
  const { holds, start, end } = draft.head;
  const held = holds.find((hold) => hold.name === name);
  const others = holds.filter((hold) => hold !== held);

  if (change?.$case === 'move') {
    const cursor = change.value;
    if (cursor.offset > end) throw pastTheEnd(cursor.offset, end);
    const forward = held && (epoch === 0 || epoch === held.epoch) && cursor.offset > held.cursor!.offset;
    if (forward) draft.update({ holds: [...others, { ...held, cursor, movedAt: draft.now }] });
    return;
  }
  if (!change || epoch !== draft.head.holdEpoch || (change.$case === 'take' && held)) return;
  const holdEpoch = epoch + 1;
  if (change.$case !== 'release') {
    checkRoom(name, others);
    const cursor = { offset: Math.max(start, Math.min(change.value, end)) };
    others.push({ name, cursor, epoch: holdEpoch, movedAt: draft.now });
  }
  draft.update({ holds: others, holdEpoch });
}

function checkRoom(name: string, holds: readonly Hold[]): void {
  if (Buffer.byteLength(name) > LIMITS.holdNameLength) {
    throw new DeadheatError('INVALID_ARGUMENT', `A hold's name has at most ${LIMITS.holdNameLength} bytes.`);
  }
  if (holds.length >= LIMITS.holdsOnPartition) {
    const limit = `At most ${LIMITS.holdsOnPartition} handlers, sinks and groups can read one queue.`;
    throw new DeadheatError('TOO_LARGE', `${limit} Remove one that is no longer used.`);
  }
}
