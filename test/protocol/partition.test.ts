import { expect, test } from 'vitest';
import { murmur2, partitionOf } from '../../packages/protocol/partition.js';

// The cases of Kafka's UtilsTest.testMurmur2.
test.each([
  ['21', -973932308],
  ['foobar', -790332482],
  ['a-little-bit-long-string', -985981536],
  ['a-little-bit-longer-string', -1486304829],
  ['lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8', -58897971],
  ['abc', 479470107],
])("murmur2 of %s is Kafka's", (key, hash) => expect(murmur2(key)).toBe(hash));

test("a negative hash loses its sign bit, as in Kafka's partitioner, and is not negated", () => {
  expect(partitionOf('21', 1_000)).toBe(340);
});

test('the whole of a long key counts', () => {
  expect(murmur2(`${'語'.repeat(5_000)}a`)).not.toBe(murmur2(`${'語'.repeat(5_000)}b`));
});
