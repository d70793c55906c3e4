// What retention and compaction each make of the same readings. Beside a running `deadheat up`, run the built file:
//   node dist/examples/retention-or-compaction.js
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, defineQueue, type NewRecord, type Queue } from 'deadheat';

const HALF_A_YEAR_MS = 182 * 24 * 3_600_000;
/** Stands in for the hour and for the 24 hours, when it comes to waiting for them. */
const SHORT_WAIT_MS = 2_000;

const run = randomUUID().slice(0, 8);
const history = defineQueue<number>(`history-${run}`, { segmentRecords: 500, retention: '30d' });
const latest = defineQueue<number>(`latest-${run}`, {
  segmentRecords: 500,
  cleanup: 'compact',
  minDirtyRatio: 0.1,
  segmentAge: '1h',
});

/** Twelve sensors reported half a year ago. Only s07 has reported since. */
function readings(): NewRecord<number>[] {
  const now = Date.now();
  return Array.from({ length: 2_002 }, (_, offset) =>
    offset < 1_000
      ? { key: `s${String((offset % 12) + 1).padStart(2, '0')}`, value: offset, timestamp: now - HALF_A_YEAR_MS }
      : { key: 's07', value: offset, timestamp: now },
  );
}

const client = await connect();

async function cleanAndReport(step: string, queue: Queue<number | null>, recordsBefore: number): Promise<number> {
  await client.cleanQueue(queue);
  const { records, keys, partitions } = await client.describeQueue(queue, { scan: true });
  const { start, tombstones } = partitions[0]!;
  const deleted = tombstones.map(({ key, leftMs = 0 }) => `${key} (${Math.round(leftMs / 3_600_000)} h left)`);
  // The cleaner also runs by itself and may get there first, so the counts say more than this one pass does.
  const removed = recordsBefore - records;
  console.log(
    `${step}: records ${records}, keys ${keys}, removed ${removed}, start ${start}, tombstones ${deleted.join() || 'none'}`,
  );
  return records;
}

try {
  // Retention answers "what happened lately?", and forgets the eleven quiet sensors.
  await client.createQueue(history);
  await client.append(history, readings());
  await cleanAndReport('Retention', history, 2_002);

  // Compaction answers "how do things stand?", and keeps them all.
  await client.createQueue(latest);
  await client.append(latest, readings());
  let records = await cleanAndReport('Compaction', latest, 2_002);

  // A null value deletes s11, but compaction sees that only once an hour has closed the tombstone's segment.
  await client.append(latest, { key: 's11', value: null });
  await client.alterQueue(latest, { segmentAge: SHORT_WAIT_MS });
  await sleep(SHORT_WAIT_MS);
  await client.append(latest, { key: 's07', value: 2_003 });
  await client.alterQueue(latest, { segmentAge: '1h' });
  records = await cleanAndReport('An hour after deleting s11', latest, records + 2);

  // The tombstone stays for 24 hours, so that slow readers learn of the deletion.
  await client.alterQueue(latest, { tombstoneRetention: SHORT_WAIT_MS });
  await sleep(SHORT_WAIT_MS);
  await cleanAndReport('24 hours later', latest, records);

  console.log(`Table: ${JSON.stringify(Object.fromEntries([...(await client.table(latest))].sort()))}`);
} finally {
  await Promise.allSettled([history, latest].map(({ name }) => client.deleteQueue(name, { confirm: true })));
  await client.close();
}
