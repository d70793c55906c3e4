import { partitionLogs } from '../../../packages/client/catalog-entries.js';
import { consume } from '../../../packages/client/consume.js';
import { releaseHold, takeHold } from '../../../packages/client/holds.js';
import { PartitionReader, recordsOf } from '../../../packages/client/partition-reader.js';
import type { QueueFormat } from '../../../packages/client/queue-format.js';
import { hasCode } from '../../../packages/protocol/errors.js';
import { defineQueue, type QueueRecord } from '../../../packages/sdk/queue.js';
import { show, tableOf } from '../checkers/stored.js';
import type { Site } from '../world/site.js';
import { actor, all, pickCleaning, pickPlacement, tolerating, type Workload } from './workload.js';
import { Writers } from './writers.js';

const HOLD = 'group';

const shown = (records: readonly QueueRecord[]) =>
  show(tableOf(records.map(({ key, value }) => ({ key, value: value === null ? null : JSON.stringify(value) }))));

/** A queue that is cleaned while it is written and read. */
export const cleaning: Workload = async (site) => {
  const { sim, admin } = site;
  const { random } = sim;
  const [format] = await site.createQueues([
    defineQueue('table', { ...pickPlacement(site, 1), ...pickCleaning(site) }),
  ]);
  const log = partitionLogs(format!.entry)[0]!;
  const waits = [new Writers(site, format!).plain('producer', 8), slowReader(site, format!)];
  if (random.chance(0.4)) waits.push(heldReader(site, format!));
  if (random.chance(0.4)) waits.push(scanner(site, format!));
  if (random.chance(0.6)) {
    waits.push(
      actor(
        site,
        'operator',
        4,
        ({ logs }) =>
          () =>
            tolerating(logs.call(log, 'clean', {})),
      ),
    );
  }
  return {
    finish: () => all(waits),
    async verify() {
      const history = site.ledger.of(log.id);
      if (!format!.compacted || history.head.policy!.minLagMs > 0) return;
      await releaseHold(admin.logs, log, HOLD);
      const closedBelow = history.head.active!.start;
      await admin.logs.call(log, 'clean', {});
      const keys = history.present.filter(({ offset }) => offset < closedBelow).map(({ key }) => key);
      sim.check(new Set(keys).size === keys.length, () => `A full pass left the keys ${keys} in closed segments.`);
    },
  };
};

/** It has no hold, so its table must be right, or it must be told to start again. */
function slowReader(site: Site, format: QueueFormat) {
  const { sim } = site;
  const history = site.historiesOf(format)[0]!;
  return actor(site, 'slow-reader', 8, ({ logs }) => {
    const reader = new PartitionReader(format.entry, 0);
    let from = 0;
    let seen: QueueRecord[] | undefined;
    const readPage = async () => {
      if (reader.cursor === undefined || sim.random.chance(0.15)) {
        // A read from an offset may be served from a cache, and one from the start may not.
        reader.cursor = sim.random.pick([undefined, { offset: history.head.start }]);
        seen = undefined;
      }
      const page = await reader.read(logs, { bytesMax: sim.random.pick([1, 200, 0]), waitMs: sim.random.pick([0, 5]) });
      if (!seen) [from, seen] = [page.from, []];
      seen.push(...[...recordsOf(format, 0, page)].flat());
      const { offset } = page.next;
      if (format.compacted && offset < page.wholeFrom) return;
      const truth = show(history.tableBetween(from, offset));
      const table = shown(seen);
      const right = table === truth && (format.compacted || seen.length === offset - from);
      sim.check(right, () => `A reader at offset ${offset} has "${table}", and the log had "${truth}".`);
    };
    const startAgain = (error: unknown) => {
      if (!hasCode(error, 'RESYNC', 'RECORDS_EXPIRED')) throw error;
      reader.cursor = undefined;
    };
    return async () => {
      for (let pages = sim.random.int(0, 3); pages > 0; pages--) await tolerating(readPage().catch(startAgain));
    };
  });
}

/** Once it has its hold, it is never told that it missed something. */
function heldReader(site: Site, format: QueueFormat) {
  const firstTurn = site.sim.random.int(0, 4);
  return actor(site, 'held-reader', 8, ({ logs }) => {
    const reader = new PartitionReader(format.entry, 0);
    const readPage = async () => {
      reader.cursor ??= (await takeHold(logs, reader.log, HOLD, 'earliest'))!.cursor;
      const { next } = await reader.read(logs, { bytesMax: 200 });
      await logs.call(reader.log, 'hold', { name: HOLD, epoch: 0, change: { $case: 'move', value: next } });
    };
    // A move that was given up on can still arrive, and overtake a reader that has restarted from the hold.
    const overtaken = () => site.historiesOf(format)[0]!.head.holds[0]!.cursor!.offset > reader.cursor!.offset;
    return async (turn) => {
      if (turn < firstTurn) return;
      await tolerating(readPage()).catch((error) => {
        if (!hasCode(error, 'RESYNC', 'RECORDS_EXPIRED') || !overtaken()) throw error;
        reader.cursor = undefined;
      });
    };
  });
}

/** A whole read gives a table that the queue had at some moment during it. */
function scanner(site: Site, format: QueueFormat) {
  const history = site.historiesOf(format)[0]!;
  return actor(site, 'scanner', 4, ({ logs }) => {
    const scan = async () => {
      const [before, seen] = [history.head, [] as QueueRecord[]];
      for await (const records of consume(logs, format, {})) seen.push(...records);
      const table = shown(seen);
      for (let start = before.start; start <= history.head.start; start++) {
        for (let end = before.end; end <= history.head.end; end++) {
          if (show(history.tableBetween(start, end)) === table) return;
        }
      }
      site.sim.check(false, () => `A whole read gave "${table}", which the queue never held meanwhile.`);
    };
    return () => tolerating(scan(), 'RESYNC', 'RECORDS_EXPIRED');
  });
}
