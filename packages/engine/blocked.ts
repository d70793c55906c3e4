import { DeadheatError, messageOf } from '../protocol/errors.js';
import type { Blocked, Blocked_Culprit as Culprit } from '../protocol/generated/deadheat/v1/grid.js';
import type { Intake } from './intake.js';
import { type Committed, RecordFault } from './target.js';

const VALUE_SHOWN_BYTES = 300;
const TEXT_SHOWN = 4_000;

/** What `status` shows of a shard that can't go on. */
export function blockedBy(
  error: unknown,
  tries: number,
  intakes: readonly Intake[],
  committed: Committed | undefined,
): Blocked {
  const ofRecord = error instanceof RecordFault;
  const cause = ofRecord ? error.cause : error;
  return {
    code: cause instanceof DeadheatError ? cause.code : ofRecord ? 'HANDLER_FAILED' : 'INTERNAL',
    message: messageOf(cause).slice(0, TEXT_SHOWN),
    stack:
      cause instanceof Error && (ofRecord || !(cause instanceof DeadheatError))
        ? String(cause.stack).slice(0, TEXT_SHOWN)
        : '',
    tries,
    record: ofRecord && committed ? firstRecord(intakes, committed) : undefined,
  };
}

function firstRecord(intakes: readonly Intake[], { cursors }: Committed): Culprit | undefined {
  for (const intake of intakes) {
    const waiting = intake.from(cursors[intake.log.id]!.offset);
    if (!waiting) continue;
    const { frame, batch, first } = waiting;
    return {
      queue: intake.format.entry.name,
      partition: intake.partition,
      offset: frame.offset + batch.offsetAt(first),
      key: batch.keyAt(first) ?? undefined,
      value: batch.valueAt(first)?.toString('utf8', 0, VALUE_SHOWN_BYTES),
    };
  }
  return undefined;
}
