import { type Batch, checksumOf } from '../protocol/batch.js';
import { rolledBack } from '../protocol/errors.js';
import {
  type LogAppend,
  type Origin,
  Outcome,
  type Token,
  type Written,
} from '../protocol/generated/deadheat/v1/log.js';
import type { Head_Writer as Writer } from '../protocol/generated/deadheat/v1/stored.js';
import type { Draft } from './draft.js';
import type { Head } from './head.js';
import { checkedBatch, checkedToken, otherBytes, written } from './incoming.js';
import type { Log } from './log.js';
import { findWrite, isAbsentSince } from './lookup.js';
import { checkRoomForShard, inspectWriter, originToKeep } from './writers.js';

const PASSING_WRITERS_MAX = 64;

/** The head has forgotten writers whose batches lie below this offset, so only the frames can tell. */
interface Forgotten {
  readonly below: number;
  /** From `below` up to here, the head shows that the writer has stored nothing. */
  readonly end: number;
}

/** Stores a writer's next batch once, however often and at however many replicas it is sent. */
export async function append(log: Log, request: LogAppend): Promise<Written> {
  const token = checkedToken(request.token);
  if (request.inspection) return inspectWriter(log, token.writer, request.inspection);
  const batch = request.batch.length > 0 ? checkedBatch(request.batch) : undefined;
  const checksum = batch ? checksumOf(batch.bytes) : request.checksum;
  for (let { after } = request; ; ) {
    const answer = await log.change<Written | Forgotten>({
      bytes: request.batch.length,
      known: (head) => alreadyStored(head, token, checksum),
      apply: (draft) =>
        alreadyStored(draft.head, token, checksum) ?? appendTo(log, draft, token, batch, after, request.origin),
    });
    if ('outcome' in answer) return answer;
    const found = await findWrite(log, token, checksum, after!, answer.below);
    if (found) return written(Outcome.STORED, found.offset);
    after = answer.end;
  }
}

function alreadyStored({ writers }: Head, token: Token, checksum: number): Written | undefined {
  const writer = writers.findLast(({ id }) => id === token.writer);
  if (writer && writer.sequence > token.sequence) return written(Outcome.SUPERSEDED);
  const same = writer?.sequence === token.sequence && writer.checksum === checksum;
  return same ? written(Outcome.STORED, writer.offset) : undefined;
}

function appendTo(
  log: Log,
  draft: Draft,
  token: Token,
  batch: Batch | undefined,
  after: number | undefined,
  origin: Origin | undefined,
): Written | Forgotten {
  const { head } = draft;
  const permanent = after === undefined;
  const writer = head.writers.findLast(({ id }) => id === token.writer);
  if (writer?.sequence === token.sequence) throw otherBytes(token);
  if (writer || permanent) {
    const last = writer?.sequence ?? 0;
    if (token.sequence !== last + 1)
      throw rolledBack(`a writer is at batch ${token.sequence}, and the log has ${last}`);
  } else if (after > head.end) {
    throw rolledBack(`a writer has seen offset ${after}, and the log ends at ${head.end}`);
  } else if (after < head.writerFloor && !isAbsentSince(log, draft, token.writer, after)) {
    return { below: head.writerFloor, end: head.end };
  }
  if (!batch) return written(Outcome.ABSENT);
  if (!writer && permanent) checkRoomForShard(head);
  const { offset } = draft.add(token, batch);
  remember(draft, {
    id: token.writer,
    sequence: token.sequence,
    checksum: checksumOf(batch.bytes),
    offset,
    permanent,
    origin: originToKeep(head, origin, batch),
  });
  return written(Outcome.STORED, offset);
}

function remember(draft: Draft, writer: Writer): void {
  const writers = [...draft.head.writers.filter(({ id }) => id !== writer.id), writer];
  const passing = writers.filter(({ permanent }) => !permanent);
  const evicted = passing.length > PASSING_WRITERS_MAX ? passing[0] : undefined;
  draft.update({
    writers: writers.filter((one) => one !== evicted),
    writerFloor: Math.max(draft.head.writerFloor, evicted ? evicted.offset + 1 : 0),
  });
}
