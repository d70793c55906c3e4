import type { QueueRecord } from '../../packages/client/public.js';

export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);

export const halfAYearBefore = (now: number) => now - 182 * 24 * 3_600_000;

/** Offsets 0 to 999 are old and hold s01 to s12. Offsets 1000 to 2001 are recent, and all s07. */
export function sensorReadings(now: number) {
  return range(0, 2_002).map((value) =>
    value < 1_000
      ? { key: `s${String((value % 12) + 1).padStart(2, '0')}`, value, timestamp: halfAYearBefore(now) }
      : { key: 's07', value, timestamp: now },
  );
}

/** What compaction leaves of them, 500 to a segment. Offset 990 was the last old s07. */
export const COMPACTED_OFFSETS = [988, 989, ...range(991, 1_000), 1_999, 2_000, 2_001];

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export const offsetsOf = (records: readonly Pick<QueueRecord, 'offset'>[]) => records.map(({ offset }) => offset);

export const jsonLines = (text: string): QueueRecord[] =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
