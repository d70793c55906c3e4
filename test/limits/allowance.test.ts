import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Lifetime } from '../../packages/protocol/lifetime.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { Allowance } from '../../packages/runtime/allowance.js';

test('callers get room in order, never more than there is, and those who give up hold up nobody', async () => {
  const wishes = fc.array(fc.record({ bytes: fc.integer({ min: 1, max: 120 }), givesUp: fc.boolean() }));
  const property = fc.asyncProperty(wishes, async (callers) => {
    const allowance = new Allowance(100);
    const served: number[] = [];
    allowance.charge(100);
    const calls = callers.map(async ({ bytes, givesUp }, index) => {
      const lifetime = new Lifetime();
      const room = allowance.reserve(bytes, lifetime);
      if (givesUp) {
        lifetime.end();
        return expect(room).rejects.toMatchObject({ code: 'CANCELLED' });
      }
      await room;
      served.push(index);
      expect(allowance.used).toBeLessThanOrEqual(Math.max(100, bytes));
      allowance.refund(bytes);
    });
    allowance.refund(100);
    await Promise.all(calls);
    expect(served).toEqual([...callers.keys()].filter((index) => !callers[index]!.givesUp));
    expect(allowance.used).toBe(0);
  });
  await fc.assert(property, { seed: 1 });
});

test('a stalled caller is hung up on only when room is short, the oldest first, and no more than need be', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const allowance = new Allowance(100);
  const gone: string[] = [];
  const stall = (name: string, bytes: number) => {
    allowance.charge(bytes);
    return allowance.awaitCaller(bytes, () => {
      gone.push(name);
      allowance.refund(bytes);
    });
  };
  const caughtUp = stall('slow', 10);
  stall('oldest', 30);
  stall('older', 30);
  vi.advanceTimersByTime(10 * LIMITS.stallMs);
  expect(gone).toEqual([]);

  caughtUp();
  stall('new', 30);
  vi.advanceTimersByTime(LIMITS.stallMs / 2);
  expect(gone).toEqual(['oldest']);
  allowance.charge(100);
  vi.advanceTimersByTime(LIMITS.stallMs / 4);
  expect(gone).toEqual(['oldest', 'older']);
});
