import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkLinearizable, type Operation, type Read, type Write } from './linearizability.js';

type Span = [calledAt: number, returnedAt: number];

function write([calledAt, returnedAt]: Span, value: string, at: number | undefined, answer: Write['answer']): Write {
  return { kind: 'write', calledAt, returnedAt, value, at, answer };
}

function read([calledAt, returnedAt]: Span, values: string[], length = values.length): Read {
  return { kind: 'read', calledAt, returnedAt, from: 0, limit: 10, values, length };
}

const first = write([1, 2], 'a', 0, { slot: 0 });

test.each<[string, Operation[]]>([
  [
    'reads on both sides of a write that they overlap',
    [write([1, 9], 'a', 0, { slot: 0 }), read([2, 3], []), read([4, 5], ['a'])],
  ],
  [
    'a write in doubt that lands long after',
    [write([1, 2], 'a', undefined, 'unknown'), read([3, 4], []), read([5, 6], ['a'])],
  ],
  ['a write in doubt that never lands', [write([1, 2], 'a', 0, 'unknown'), write([3, 4], 'b', 0, { slot: 0 })]],
  ['a swap in doubt that nobody saw', [write([1, 2], 'a', 0, 'unknown'), write([3, 4], 'b', 1, { slot: 1 })]],
])('accepts %s', (_, history) => {
  expect(checkLinearizable('it', history)).toEqual([]);
});

test.each<[string, Operation[], string]>([
  ['a stale read', [first, read([3, 4], [])], 'took effect after'],
  [
    'a read that goes back',
    [write([1, 9], 'a', 0, { slot: 0 }), read([2, 3], ['a']), read([4, 5], [])],
    'took effect after',
  ],
  ['a read of a write not yet called', [read([0, 0.5], ['a']), first], 'took effect after'],
  [
    'appends out of order',
    [write([1, 2], 'a', undefined, { slot: 1 }), write([3, 4], 'b', undefined, { slot: 0 })],
    'took effect after',
  ],
  ['two winners of one swap', [first, write([1, 2], 'b', 0, { slot: 0 })], 'two writes have slot 0'],
  ['a winner told that it lost', [write([1, 2], 'a', 0, { refusedAtLength: 1 }), read([3, 4], ['a'])], 'refused write'],
  ['a loss to nobody', [write([1, 2], 'a', 0, { refusedAtLength: 1 })], 'no write explains'],
  ['a refusal of the right offset', [write([1, 2], 'a', 0, { refusedAtLength: 0 })], 'free slot'],
  ['an append stored twice', [write([1, 2], 'a', undefined, 'unknown'), read([3, 4], ['a', 'a'])], 'belongs elsewhere'],
  ['a read that leaves a record out', [first, read([3, 4], [], 1)], 'wrong number'],
  ['a value that nobody wrote', [read([1, 2], ['a'])], 'nobody wrote'],
])('rejects %s', (_, history, cause) => {
  expect(checkLinearizable('it', history)).toEqual([expect.stringContaining(cause)]);
});

/** The definition itself: tries every order that the clock allows against a plain array. */
function hasValidOrder(rest: Operation[], slots: string[] = []): boolean {
  const answered = rest.filter((operation) => operation.kind === 'read' || operation.answer !== 'unknown');
  if (answered.length === 0) return true;
  return rest.some((next) => {
    if (answered.some(({ returnedAt }) => returnedAt < next.calledAt)) return false;
    const others = rest.filter((operation) => operation !== next);
    if (next.kind === 'read') return next.values.join() === slots.join() && hasValidOrder(others, slots);
    const fits = (next.at ?? slots.length) === slots.length;
    if (next.answer !== 'unknown' && 'refusedAtLength' in next.answer)
      return !fits && next.answer.refusedAtLength === slots.length && hasValidOrder(others, slots);
    const isTrue = next.answer === 'unknown' || next.answer.slot === slots.length;
    return fits && isTrue && hasValidOrder(others, [...slots, next.value]);
  });
}

test('agrees with a search of every order', () => {
  const call = fc.record({
    kind: fc.constantFrom('append', 'push', 'late push', 'read'),
    fate: fc.constantFrom('answered', 'answered', 'reply lost', 'request lost'),
    shift: fc.integer({ min: -3, max: 1 }),
    duration: fc.nat(3),
  });
  const verdicts = new Set<boolean>();
  const agrees = fc.property(fc.array(call, { maxLength: 7 }), (calls) => {
    // A true history, made doubtful by moving its calls in time.
    const slots: string[] = [];
    const history = calls.map(({ kind, fate, shift, duration }, index): Operation => {
      const span: Span = [index + shift, index + shift + duration];
      const { length } = slots;
      if (kind === 'read') return read(span, [...slots]);
      const at = { append: undefined, push: length, 'late push': Math.max(0, length - 1) }[kind];
      const fits = (at ?? length) === length;
      if (fits && fate !== 'request lost') slots.push(`v${index}`);
      const answer = fits ? { slot: length } : { refusedAtLength: length };
      return write(span, `v${index}`, at, fate === 'answered' ? answer : 'unknown');
    });
    if (calls.some(({ kind }) => kind === 'append')) history.push(read([99, 100], slots));
    const expected = hasValidOrder(history);
    verdicts.add(expected);
    expect(checkLinearizable('it', history).length === 0).toBe(expected);
  });
  fc.assert(agrees, { numRuns: 5_000 });
  expect(verdicts.size).toBe(2);
});
