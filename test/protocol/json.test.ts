import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { QueueEntry } from '../../packages/client/catalog-entries.js';
import { decodeRecords, openFrame } from '../../packages/client/decode-records.js';
import { formatOf } from '../../packages/client/queue-format.js';
import { pack, splitIntoBatches } from '../../packages/protocol/batch-builder.js';
import { Frame } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { readJson } from '../../packages/protocol/json-read.js';
import { writeJson } from '../../packages/protocol/json-write.js';
import { LIMITS } from '../../packages/protocol/limits.js';

const RUNS = { seed: 1, numRuns: 2_000 };
const nested = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);

test('any JSON value survives writing and reading', () => {
  const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
    expect(readJson(writeJson([value, -0]))).toEqual([value, -0]);
    expect(readJson(writeJson(value))).toEqual(value);
  });
  fc.assert(property, RUNS);
});

describe('reading', () => {
  test('an integer of any size is written back with the same value, or is refused', () => {
    const property = fc.property(fc.bigInt({ min: -(2n ** 66n), max: 2n ** 66n }), (integer) => {
      const read = () => writeJson(readJson(`{"n":${integer}}`));
      if (String(Number(integer)) === String(integer)) expect(read()).toBe(`{"n":${integer}}`);
      else expect(read).toThrow('Send it as a string');
    });
    fc.assert(property, RUNS);
  });

  test.each(['9007199254740993', '[-9007199254740993]', '1e400', '1e-400', '0.12345678901234567890123'])(
    'refuses %s',
    (text) => expect(() => readJson(text)).toThrow(/would become/),
  );

  test.each(['9007199254740992', '"9007199254740993"', '0.10000000000000001', '1.50000000000000000', '1E+100', '-0'])(
    'takes %s',
    (text) => expect(readJson(text)).toBe(JSON.parse(text)),
  );

  test.each(['{"a":1,"a":1}', '[{"b":{"a" :{},"c":[],"\\u0061"\n:2}}]'])('refuses the repeated field in %s', (text) => {
    expect(() => readJson(text)).toThrow(/twice/);
  });

  test('takes a name that comes again in another object, or inside a string', () => {
    const value = { b: { a: 1 }, a: [{ a: '"a":}' }, { a: ':' }] };
    expect(readJson(JSON.stringify(value))).toEqual(value);
  });

  test.each(['', '1,2', 'NaN', '{"a":1,}', '"half'])('refuses %j', (text) => {
    expect(() => readJson(text)).toThrow(/not JSON/);
  });
});

test.each([
  [{ a: [1, Number.NaN] }, 'value.a[1] is NaN'],
  [Infinity, 'value is Infinity'],
  [{ at: new Date(0) }, /value.at is a Date.*getTime/],
  [2n ** 53n, /a bigint.*as a string/],
  [new Map(), 'a Map'],
  [[undefined], 'value[0] is undefined'],
  [{ toJSON: () => 1 }, 'a function'],
  [new (class Point {})(), 'a Point'],
])('writing refuses %o', (value, message) => expect(() => writeJson(value)).toThrow(message));

test('reading and writing stop at the same depth', () => {
  expect(writeJson(readJson(nested(LIMITS.jsonDepth)))).toBe(nested(LIMITS.jsonDepth));
  expect(() => readJson(nested(LIMITS.jsonDepth + 1))).toThrow(/nested/);
  expect(() => writeJson(JSON.parse(nested(LIMITS.jsonDepth + 1)))).toThrow(/nested/);
  expect(readJson(`"${nested(LIMITS.jsonDepth + 1)}"`)).toBeTypeOf('string');
});

test.each([
  [['0', '1,2', '3'], true],
  [['0', '"a', 'b"', '3'], true],
  [['0', '1,2', '[3', '4]'], false],
])('a malformed value among %j shifts no neighbour', (values, claimsJson) => {
  const format = formatOf({ name: 'q', codec: 'json', settings: { cleanup: [] } } as unknown as QueueEntry);
  const records = values.map((value) => pack(null, value, 0));
  const placed = openFrame(Frame.create({ batch: splitIntoBatches(records, claimsJson)[0]!.finish() }));
  expect(decodeRecords(format, 0, placed, 0, values.length)).toMatchObject([{ offset: 0, value: 0 }]);
  expect(() => decodeRecords(format, 0, placed, 1, values.length)).toThrow('Queue q, partition 0, offset 1');
});
