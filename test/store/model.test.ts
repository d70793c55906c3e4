import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Store } from '../../packages/store/store.js';
import { freshStoreUrl, hasServer, STORE_KINDS } from '../support/stores.js';
import { open } from './fixtures.js';

type Model = Map<string, { version: number; head: Buffer; blobs: Map<number, Buffer> }>;

// Ids that are prefixes of one another and numbers of different lengths, to catch keys that run together.
const cell = fc.constantFrom('a', 'a/', 'a/1', 'a1', 'B');
const number = fc.integer({ min: 1, max: 12 });
const bytes = fc.uint8Array({ maxLength: 6 }).map((array) => Buffer.from(array));
const versionError = fc.constantFrom(0, 0, 0, 0, 1, -1);

const commit = fc.record({
  call: fc.constant('commit' as const),
  cell,
  versionError,
  versionStep: fc.integer({ min: 1, max: 9 }),
  head: bytes,
  puts: fc.uniqueArray(fc.record({ number, bytes }), { selector: (put) => put.number, maxLength: 5 }),
  deleteBounds: fc.uniqueArray(fc.nat(13), { maxLength: 4 }),
});
const step = fc.oneof(
  { weight: 3, arbitrary: commit },
  {
    weight: 2,
    arbitrary: fc.record({ call: fc.constant('read' as const), cell, after: fc.nat(12), bytesMax: fc.nat(20) }),
  },
  fc.record({ call: fc.constant('remove' as const), cell, versionError }),
  fc.record({ call: fc.constant('list' as const), cell, after: cell, limit: fc.nat(4) }),
);
type Step = typeof step extends fc.Arbitrary<infer Value> ? Value : never;

async function compare(store: Store, model: Model, run: string, step: Step) {
  const id = run + step.cell;
  const current = model.get(id);
  const version = current?.version ?? 0;
  const blobs = current?.blobs ?? new Map<number, Buffer>();
  switch (step.call) {
    case 'commit': {
      const bounds = step.deleteBounds.toSorted((a, b) => a - b);
      const deletes = [1, 3]
        .filter((i) => i < bounds.length)
        .map((i) => ({ after: bounds[i - 1]!, through: bounds[i]! }));
      const isDeleted = (n: number) => deletes.some(({ after, through }) => after < n && n <= through);
      const puts = step.puts.filter((put) => !isDeleted(put.number));
      const expected = Math.abs(version + step.versionError);
      const next = { version: expected + step.versionStep, head: step.head };
      expect(await store.commit(id, expected, { ...next, puts, deletes })).toBe(expected === version);
      if (expected !== version) return;
      const kept = [...blobs].filter(([n]) => !isDeleted(n));
      model.set(id, { ...next, blobs: new Map([...kept, ...puts.map((put) => [put.number, put.bytes] as const)]) });
      return;
    }
    case 'read': {
      const snapshot = await store.read(id, step);
      const later = [...blobs].filter(([n]) => n > step.after).sort(([a], [b]) => a - b);
      const given = later
        .slice(0, Math.max(snapshot?.blobs.length ?? 0, 1))
        .map(([number, bytes]) => ({ number, bytes }));
      expect(snapshot).toEqual(current && { version, head: current.head, blobs: given });
      const bytesBeforeLast = Buffer.concat(given.slice(0, -1).map(({ bytes }) => bytes)).length;
      if (given.length > 1) expect(bytesBeforeLast).toBeLessThan(step.bytesMax);
      return;
    }
    case 'remove':
      if (blobs.size > 0) return;
      await store.remove(id, version + step.versionError);
      if (step.versionError === 0) model.delete(id);
      return;
    case 'list': {
      const after = run + step.after;
      const ids = [...model.keys()].filter((other) => other.startsWith(id) && other > after).sort();
      const listed = ids.map((cell) => ({ cell, version: model.get(cell)!.version, head: model.get(cell)!.head }));
      expect(await store.list(id, after, step.limit)).toEqual(listed.slice(0, step.limit));
    }
  }
}

for (const kind of STORE_KINDS) {
  test.skipIf(!hasServer(kind))(`the ${kind} store answers as a map in memory does`, async () => {
    const store = await open(await freshStoreUrl(kind));
    let runCount = 0;
    const property = fc.asyncProperty(fc.array(step, { maxLength: 60, size: 'max' }), async (steps) => {
      const model: Model = new Map();
      const run = `run${runCount++}/`;
      for (const next of steps) await compare(store, model, run, next);
    });
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 40 });
  });
}
