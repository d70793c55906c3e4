// A partition and a register are both a row of slots that fill in order: offsets in one, versions in the other.
// Every write has a value of its own and every answer names a slot or a length, so the answers fix the only order
// that could explain them. That leaves no search: it is enough to check that order against the clock.

interface Timed {
  readonly calledAt: number;
  readonly returnedAt: number;
}

export interface Write extends Timed {
  readonly kind: 'write';
  readonly value: string;
  /** The slot that PushAt or CompareAndSwap asked for. An Append takes any. */
  readonly at?: number;
  readonly answer: { slot: number } | { refusedAtLength: number } | 'unknown';
}

export interface Read extends Timed {
  readonly kind: 'read';
  readonly from: number;
  readonly limit: number;
  readonly values: readonly string[];
  readonly length: number;
}

export type Operation = Write | Read;

/** An operation at its place in the order: 2n while the length is n, and 2n + 1 for the write that fills slot n. */
interface Placed extends Timed {
  readonly rank: number;
  readonly operation: Operation;
}

class Contradiction extends Error {
  constructor(cause: string, ...operations: Operation[]) {
    super([cause, ...operations.map((operation) => JSON.stringify(operation))].join(' '));
  }
}

/** Why the history is not linearizable, if it isn't. One with Appends must include reads of every slot. */
export function checkLinearizable(name: string, history: readonly Operation[]): string[] {
  try {
    const observations = history.flatMap(placeObservation);
    const writes = placeWrites(
      history,
      observations.reduce((length, { rank }) => Math.max(length, rank / 2), 0),
    );
    checkAgainstClock([...observations, ...writes]);
    return [];
  } catch (error) {
    if (error instanceof Contradiction) return [`${name} is not linearizable: ${error.message}`];
    throw error;
  }
}

function placeObservation(operation: Operation): Placed[] {
  if (operation.kind === 'read') {
    const { from, limit, values, length } = operation;
    if (values.length !== Math.min(limit, length - from))
      throw new Contradiction('a read gave the wrong number of values', operation);
    return [{ ...operation, operation, rank: 2 * length }];
  }
  const { answer, at } = operation;
  if (answer === 'unknown' || 'slot' in answer) return [];
  if (answer.refusedAtLength === at) throw new Contradiction('a write was refused a free slot', operation);
  return [{ ...operation, operation, rank: 2 * answer.refusedAtLength }];
}

function placeWrites(history: readonly Operation[], observedLength: number): Placed[] {
  const writes = history.filter((operation) => operation.kind === 'write');
  const byValue = new Map(writes.map((write) => [write.value, write]));
  const owners: Write[] = [];
  const slots = new Map<Write, number>();
  function fill(slot: number, write: Write) {
    const { answer, at = slot } = write;
    if (answer !== 'unknown' && !('slot' in answer)) throw new Contradiction('a refused write was read', write);
    if (at !== slot || (slots.get(write) ?? slot) !== slot)
      throw new Contradiction(`a write that belongs elsewhere is in slot ${slot}`, write);
    if ((owners[slot] ?? write) !== write)
      throw new Contradiction(`two writes have slot ${slot}`, owners[slot]!, write);
    owners[slot] = write;
    slots.set(write, slot);
  }

  for (const operation of history) {
    if (operation.kind === 'write') {
      if (operation.answer !== 'unknown' && 'slot' in operation.answer) fill(operation.answer.slot, operation);
      continue;
    }
    for (const [index, value] of operation.values.entries()) {
      if (!byValue.has(value)) throw new Contradiction(`nobody wrote ${value}`);
      fill(operation.from + index, byValue.get(value)!);
    }
  }

  const doubtful = writes.filter(({ answer }) => answer === 'unknown').sort((a, b) => a.calledAt - b.calledAt);
  return Array.from({ length: Math.max(observedLength, owners.length) }, (_, slot) => {
    // If any write in doubt can explain a slot that nobody saw, the earliest can.
    const owner = owners[slot] ?? doubtful.find(({ at }) => at === slot);
    if (!owner) throw new Contradiction(`no write explains slot ${slot}`);
    // A write with no answer may take effect long after its caller gave up.
    const returnedAt = owner.answer === 'unknown' ? Infinity : owner.returnedAt;
    return { calledAt: owner.calledAt, returnedAt, operation: owner, rank: 2 * slot + 1 };
  });
}

function checkAgainstClock(placed: Placed[]): void {
  let lastCalled: Placed | undefined;
  for (const next of placed.sort((a, b) => a.rank - b.rank || a.calledAt - b.calledAt)) {
    if (lastCalled && next.returnedAt < lastCalled.calledAt) {
      const cause = 'the first of these had returned before the second was called, yet took effect after it';
      throw new Contradiction(cause, next.operation, lastCalled.operation);
    }
    if (!lastCalled || next.calledAt > lastCalled.calledAt) lastCalled = next;
  }
}
