import { checksumOf } from '../protocol/batch.js';
import { rolledBack } from '../protocol/errors.js';
import { type LogPush, Outcome, type Written } from '../protocol/generated/deadheat/v1/log.js';
import { pastTheEnd } from './head.js';
import { checkedBatch, checkedToken, written } from './incoming.js';
import type { Log } from './log.js';
import { frameAt, isWrite } from './lookup.js';

/** Stores a batch only at the given offset. A write is recognised by its token, never by its value. */
export async function push(log: Log, request: LogPush): Promise<Written> {
  const { offset } = request;
  const token = checkedToken(request.token);
  const batch = checkedBatch(request.batch);
  const answer = await log.change<Written | 'filled'>({
    bytes: batch.bytes.length,
    known: ({ end }) => (offset < end ? 'filled' : undefined),
    apply(draft) {
      const { end, link } = draft.head;
      if (offset < end) return 'filled';
      if (request.link === undefined && offset > end) throw pastTheEnd(offset, end);
      if (offset > end || (request.link ?? link) !== link) throw rolledBack(`it lacks what came before ${offset}`);
      return written(Outcome.STORED, offset, draft.add(token, batch).link);
    },
  });
  if (answer !== 'filled') return answer;

  const { frame, pinsKept } = await frameAt(log, offset);
  if (!frame) return written(token.pinned && pinsKept ? Outcome.TAKEN : Outcome.GONE);
  const own = frame.offset === offset && isWrite(frame, token, checksumOf(batch.bytes));
  return own ? written(Outcome.STORED, offset, frame.link) : written(Outcome.TAKEN);
}
