import {
  type LogReply,
  type LogRequest,
  Outcome,
  type Page,
} from '../../../packages/protocol/generated/deadheat/v1/log.js';
import type { Simulation } from '../world/simulation.js';
import type { History, Ledger } from './ledger.js';
import { recordsIn } from './stored.js';

/** No simulated fault damages a store, so each of these would be a false alarm. */
const ALARMS = new Set(['INTERNAL', 'CORRUPT', 'STORE_ROLLED_BACK', 'INVALID_ARGUMENT', 'OFFSET_OUT_OF_RANGE']);

/** Compares each answer, as it leaves a service, with what the store has committed by then. */
export function auditReplies(sim: Simulation, ledger: Ledger, { log, op }: LogRequest): (reply: LogReply) => void {
  const history = ledger.of(log!.id);
  const endWhenSent = history.head.end;
  const check = (holds: unknown, lie: string) => sim.check(holds, () => `One ${op!.$case} of ${history.id} ${lie}.`);
  return ({ result }) => {
    if (result?.$case === 'failure') {
      check(!ALARMS.has(result.value.code), `failed with ${result.value.code}: ${result.value.message}`);
    } else if ((op?.$case === 'append' || op?.$case === 'push') && result?.$case === op.$case) {
      const { outcome, offset } = result.value;
      const frame = history.frameOf(op.value);
      if (outcome === Outcome.STORED) check(frame?.offset === offset, 'was acknowledged, and is not stored there');
      if (outcome === Outcome.TAKEN) check(!frame, 'was told that it lost, and had won');
    } else if (result?.$case === 'describe') {
      check(result.value.end >= endWhenSent, 'gave an end from the past');
    } else if (op?.$case === 'read' && result?.$case === 'read') {
      const { frames, end } = result.value;
      check(op.value.waitMs > 0 || end >= endWhenSent, 'gave an end from the past');
      const committed = frames.every((frame) => history.frameOf(frame)?.offset === frame.offset);
      check(committed && end <= history.head.end, 'showed what is not committed');
      check(!vouchesForStaleRecords(history, result.value), 'showed a superseded record as compacted');
    }
  };
}

/** A reader is not told of tombstones that go from below `compactedSeen`, so it must get nothing that they hid. */
function vouchesForStaleRecords({ records }: History, { frames, next }: Page): boolean {
  const below = next!.compactedSeen!;
  return frames
    .filter(({ offset, batch }) => offset < below && batch.length > 0)
    .flatMap(recordsIn)
    .some(({ key, offset }) =>
      records.some((later) => later.key === key && offset < later.offset && later.offset < below),
    );
}
