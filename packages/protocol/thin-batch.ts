import { ALL_JSON, AT, type Batch, columnsOf, HAS_HEADERS, HAS_LATENESS } from './batch.js';
import { sealBatch } from './batch-builder.js';

/** Up to here, a loop is quicker than a call into Node. */
const LOOP_BYTES_MAX = 64;

/** The batch with only some of its records, each at the offset that it had. It copies their bytes and decodes nothing. */
export function thinBatch(batch: Batch, keptIndexes: readonly number[]): Buffer {
  const { bytes: source, span, watermark, starts } = batch;
  const flags = flagsFor(batch, keptIndexes);
  const count = keptIndexes.length;
  const [from, to] = [columnsOf(batch.count, span, batch.flags), columnsOf(count, span, flags)];
  const contents = starts.headers ? [starts.keys, starts.values, starts.headers] : [starts.keys, starts.values];
  const latenessBytes = flags & HAS_LATENESS ? 8 : 0;
  let length = to.keys + latenessBytes * count;
  for (const column of contents) for (const index of keptIndexes) length += column[index + 1]! - column[index]!;
  const bytes = Buffer.allocUnsafe(length);

  const runs = runsIn(keptIndexes);
  let at: number = AT.body;
  const copy = (start: number, end: number): void => {
    if (end - start > LOOP_BYTES_MAX) at += source.copy(bytes, at, start, end);
    else for (let next = start; next < end; next++) bytes[at++] = source[next]!;
  };
  const copyFixed = (column: number, width: number): void => {
    for (const [first, stop] of runs) copy(column + width * first, column + width * stop);
  };
  copyFixed(AT.body, 8);
  copyFixed(from.keyLengths, 2);
  copyFixed(from.valueLengths, 4);
  if (to.offsets !== undefined) for (const index of keptIndexes) at = bytes.writeUInt16LE(batch.offsetAt(index), at);
  if (flags & HAS_HEADERS) copyFixed(from.headerLengths!, 4);
  for (const column of contents) for (const [first, stop] of runs) copy(column[first]!, column[stop]!);
  if (latenessBytes > 0) copyFixed(source.length - latenessBytes * batch.count, latenessBytes);

  const newest = keptIndexes.reduce((most, index) => Math.max(most, batch.timestampAt(index)), -Infinity);
  return sealBatch(bytes, { flags, count, span, newest, watermark });
}

/** A column that none of the kept records needs is left out. */
function flagsFor(batch: Batch, keptIndexes: readonly number[]): number {
  const { headers } = batch.starts;
  const hasHeaders = headers && keptIndexes.some((index) => headers[index + 1]! > headers[index]!);
  const hasLateness = batch.flags & HAS_LATENESS && keptIndexes.some((index) => batch.latenessAt(index) > 0);
  return (batch.flags & ALL_JSON) | (hasHeaders ? HAS_HEADERS : 0) | (hasLateness ? HAS_LATENESS : 0);
}

/** The stretches of neighbours among ascending indexes. */
function runsIn(indexes: readonly number[]): [first: number, stop: number][] {
  const runs: [number, number][] = [];
  for (const index of indexes) {
    const last = runs.at(-1);
    if (last?.[1] === index) last[1]++;
    else runs.push([index, index + 1]);
  }
  return runs;
}
