import type { Batch } from '../protocol/batch.js';
import { DeadheatError } from '../protocol/errors.js';
import {
  type Inspection,
  type LastWrite,
  type Origin,
  Outcome,
  type Written,
} from '../protocol/generated/deadheat/v1/log.js';
import { LIMITS } from '../protocol/limits.js';
import type { Head } from './head.js';
import { written } from './incoming.js';
import type { Log } from './log.js';

// What a log keeps of the shards that write to it, for the day that their store or its own is restored.

/** These two keep the origins in a head under 35,000 bytes. */
const ORIGINS_MAX = 256;
const ORIGIN_INPUTS_MAX = 4;

export function originToKeep({ writers }: Head, origin: Origin | undefined, batch: Batch): Origin | undefined {
  if (!origin || writers.length > ORIGINS_MAX || origin.cursors.length > ORIGIN_INPUTS_MAX) return undefined;
  return { ...origin, watermark: batch.watermark };
}

export function checkRoomForShard({ writers }: Head): void {
  if (writers.length < LIMITS.shardsWritingToPartition) return;
  const limit = `A partition takes records from at most ${LIMITS.shardsWritingToPartition} shards in its life.`;
  throw new DeadheatError('TOO_LARGE', `${limit} Write to a new queue.`);
}

function shardsIn({ writers }: Head): Written['shards'] {
  const shards = writers.filter(({ permanent }) => permanent);
  return { sequences: Object.fromEntries(shards.map(({ id, sequence }) => [id, sequence])) };
}

export function inspectWriter(log: Log, id: string, { from, to, allShards }: Inspection): Promise<Written> {
  return log.change({
    apply(draft) {
      const { head } = draft;
      const writer = head.writers.find((one) => one.id === id);
      const { sequence = 0, checksum = 0, origin } = writer ?? {};
      let last: LastWrite = { sequence, checksum, origin };
      if (to && from?.sequence === sequence && from.checksum === checksum) {
        if (!writer) checkRoomForShard(head);
        last = { sequence: to.sequence, checksum: to.checksum, origin };
        const others = head.writers.filter((one) => one !== writer);
        draft.update({ writers: [...others, { ...last, id, offset: writer?.offset ?? head.end, permanent: true }] });
      }
      return { ...written(Outcome.ABSENT), last, shards: allShards ? shardsIn(head) : undefined };
    },
  });
}
