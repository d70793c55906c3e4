import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AT, Batch } from '../../packages/protocol/batch.js';
import { BatchBuilder, pack, splitIntoBatches } from '../../packages/protocol/batch-builder.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { thinBatch } from '../../packages/protocol/thin-batch.js';

const RUNS = { seed: 1, numRuns: 500 };
const text = fc.oneof(fc.constantFrom('', ',', '\uFEFF', '\0'), fc.string(), fc.string({ unit: 'binary' }));
const record = fc.record({
  key: fc.option(text),
  value: fc.option(fc.oneof(text, fc.uint8Array())),
  timestamp: fc.maxSafeInteger(),
  headers: fc.dictionary(text, text, { maxKeys: 2 }),
});
type Written = typeof record extends fc.Arbitrary<infer T> ? T : never;

function build(records: Written[]) {
  const builder = new BatchBuilder(false);
  for (const { key, value, timestamp, headers } of records) builder.add(pack(key, value, timestamp, headers));
  return builder;
}

const expected = (records: Written[]) =>
  records.map(({ value, ...rest }, offset) => ({ ...rest, offset, value: value === null ? null : Buffer.from(value) }));

const contents = (batch: Batch) =>
  Array.from({ length: batch.count }, (_, index) => ({
    key: batch.keyAt(index),
    value: batch.valueAt(index),
    timestamp: batch.timestampAt(index),
    headers: batch.headersAt(index),
    offset: batch.offsetAt(index),
  }));

test('any records come back as they went in, null apart from empty', () => {
  const property = fc.property(fc.array(record), (records) => {
    const builder = build(records);
    const batch = Batch.verified(builder.finish());
    expect(contents(batch)).toEqual(expected(records));
    expect(batch.keys(0, batch.count)).toEqual(records.map(({ key }) => key));
    expect(batch.newestTimestamp).toBe(Math.max(...records.map(({ timestamp }) => timestamp)));
    expect(batch.wellFormed).toBe(true);
    expect(batch.bytes.length).toBeLessThanOrEqual(builder.bytes);
  });
  fc.assert(property, RUNS);
});

test('thinning, however often, leaves each record at its offset', () => {
  const rounds = fc.array(fc.array(fc.boolean(), { minLength: 10 }), { minLength: 1, maxLength: 3 });
  const property = fc.property(fc.array(record, { minLength: 1 }), rounds, (records, drops) => {
    let [batch, left] = [new Batch(build(records).finish()), expected(records)];
    for (const dropped of drops) {
      const kept = [...left.keys()].filter((index) => !dropped[index]);
      [batch, left] = [Batch.verified(thinBatch(batch, kept)), kept.map((index) => left[index]!)];
      expect([contents(batch), batch.span]).toEqual([left, records.length]);
      for (const from of records.keys())
        expect(batch.indexFrom(from)).toBe(left.filter(({ offset }) => offset < from).length);
    }
  });
  fc.assert(property, RUNS);
});

test('any damaged byte or cut end is refused', () => {
  const bytes = build([{ key: 'k', value: 'v', timestamp: 1, headers: { a: 'b' } }]).finish();
  for (const at of bytes.keys()) {
    const damaged = Buffer.from(bytes);
    damaged[at]! ^= 2;
    expect(() => Batch.verified(damaged)).toThrow(at === AT.format ? /Upgrade/ : /checksum/);
    expect(() => Batch.verified(bytes.subarray(0, at))).toThrow(/checksum/);
  }
});

test('a batch is split at its limits of records and of bytes', () => {
  const counts = (count: number, value: string) =>
    splitIntoBatches(Array(count).fill(pack(null, value, 0)), false).map((builder) => builder.count);
  expect(counts(2, 'x'.repeat(LIMITS.recordBytes))).toEqual([1, 1]);
  const [first, ...rest] = counts(LIMITS.batchRecords + 1, '');
  expect(first).toBeLessThanOrEqual(LIMITS.batchRecords);
  expect(rest).toEqual([LIMITS.batchRecords + 1 - first!]);
});
