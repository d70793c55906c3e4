import type { Logs } from '../../client/logs.js';
import { checksumOf } from '../../protocol/batch.js';
import type { Inspection, LastWrite, LogRef } from '../../protocol/generated/deadheat/v1/log.js';
import type { Step } from '../../protocol/generated/deadheat/v1/stored.js';

const NO_BYTES = Buffer.alloc(0);
export const NO_WRITE: LastWrite = { sequence: 0, checksum: 0 };

export async function inspect(
  logs: Logs,
  log: LogRef,
  writer: string,
  inspection: Inspection = {},
): Promise<LastWrite> {
  const token = { writer, sequence: 1, pinned: false };
  return (await logs.call(log, 'append', { token, batch: NO_BYTES, checksum: 0, inspection })).last!;
}

/** The batch that the step holds for a partition, which may have been published or not. */
export function pendingIn({ outbox }: Step, { id }: LogRef): Buffer | undefined {
  return outbox.find(({ log }) => log!.id === id)?.batch;
}

/** What the log must say of the shard for it to go on from this step, and to publish the step's batch or leave it out. */
export function lastWriteFor(step: Step, log: LogRef, publishes: boolean): LastWrite {
  const [sequence, batch] = [step.sequences[log.id] ?? 0, pendingIn(step, log)];
  if (batch && publishes) return { sequence: sequence - 1, checksum: 0 };
  return { sequence, checksum: batch ? checksumOf(batch) : 0 };
}

/** Whether the log lacks batches that were published before this step. The step must have been read first. */
export function isBehind(last: LastWrite, step: Step, log: LogRef): boolean {
  return last.sequence < lastWriteFor(step, log, true).sequence;
}

/** Whether the log has batches that this step knows nothing of. The step must have been read last. */
export function isAhead(last: LastWrite, step: Step, log: LogRef): boolean {
  const { sequence, checksum } = lastWriteFor(step, log, false);
  return (
    last.sequence > sequence ||
    (last.sequence === sequence && pendingIn(step, log) !== undefined && last.checksum !== checksum)
  );
}
