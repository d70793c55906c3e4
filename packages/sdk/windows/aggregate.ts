import { DeadheatError } from '../../protocol/errors.js';
import type { QueueRecord } from '../queue.js';

/**
 * Folds a window's records into an accumulator as they arrive, so that a window's size costs no memory.
 * The accumulator must be plain JSON data. Each function may change the accumulators that it is given.
 */
export interface Aggregate<Value = unknown, Accumulator = unknown, Result = Accumulator> {
  /** The accumulator of no records. */
  init(): Accumulator;
  /** Gets records in the order of their arrival. */
  add: (accumulator: Accumulator, value: Value, record: QueueRecord<Value>) => Accumulator;
  /** Combines two stretches of time. Only tumbling windows can do without it. */
  merge?(earlier: Accumulator, later: Accumulator): Accumulator;
  /** What a closed window gives. The accumulator by default. */
  finish?(accumulator: Accumulator): Result;
}

export interface MergingAggregate<Value = unknown, Accumulator = unknown, Result = Accumulator>
  extends Aggregate<Value, Accumulator, Result> {
  merge(earlier: Accumulator, later: Accumulator): Accumulator;
}

/** Aggregates a number of each value: the value itself, one of its fields, or whatever a function gives. */
export interface Numeric<Accumulator> {
  (): MergingAggregate<number, Accumulator, number>;
  <Field extends string>(field: Field): MergingAggregate<Readonly<Record<NoInfer<Field>, number>>, Accumulator, number>;
  <Value>(measure: (value: Value) => number): MergingAggregate<Value, Accumulator, number>;
}

type OfNumbers<Accumulator> = Omit<MergingAggregate<never, Accumulator, number>, 'add'> & {
  add(accumulator: Accumulator, number: number): Accumulator;
};

const descriptions = new WeakMap<object, string>();

/** Tells apart the built-in aggregates, which would misread each other's accumulators. Functions can't be compared. */
export function descriptionOf(aggregate: object): string {
  return descriptions.get(aggregate) ?? 'custom';
}

function described<Made extends object>(description: string, aggregate: Made): Made {
  descriptions.set(aggregate, description);
  return aggregate;
}

function numeric<Accumulator>(name: string, { add, ...rest }: OfNumbers<Accumulator>): Numeric<Accumulator> {
  return (of?: string | ((value: unknown) => unknown)) => {
    const measure = typeof of === 'string' ? (value: unknown) => (value as Record<string, unknown>)?.[of] : of;
    const description = `${name}(${typeof of === 'string' ? JSON.stringify(of) : of ? 'function' : ''})`;
    return described(description, {
      ...rest,
      add: (accumulator: Accumulator, value: unknown) =>
        add(accumulator, finite(measure ? measure(value) : value, description)),
    });
  };
}

function finite(number: unknown, aggregate: string): number {
  if (Number.isFinite(number)) return number as number;
  const given =
    typeof number === 'string' ? 'a string' : number && typeof number === 'object' ? 'an object' : String(number);
  throw new DeadheatError(
    'INVALID_VALUE',
    `The aggregate ${aggregate} needs a finite number from each record, and got ${given}.`,
  );
}

const plus = (a: number, b: number): number => a + b;

function count(): MergingAggregate<unknown, number> {
  return described('count()', { init: () => 0, add: (records: number) => records + 1, merge: plus });
}

const sum = numeric<number>('sum', { init: () => 0, add: plus, merge: plus });

function extreme(name: string, pick: (a: number, b: number) => number): Numeric<number | null> {
  const merge = (a: number | null, b: number | null): number | null =>
    a === null || b === null ? (a ?? b) : pick(a, b);
  // No window is empty, so none finishes with null.
  return numeric(name, { init: () => null, add: merge, merge, finish: (best) => best! });
}

const average = numeric<[total: number, records: number]>('average', {
  init: () => [0, 0],
  add: (before, number) => [before[0] + number, before[1] + 1],
  merge: (a, b) => [a[0] + b[0], a[1] + b[1]],
  finish: (both) => both[0] / both[1],
});

type Part = { init(): unknown; merge(earlier: never, later: never): unknown };
type Adds<P> = (
  value: P extends { add(accumulator: never, value: infer Value, record: never): unknown } ? Value : never,
) => void;
/** The intersection of what the parts need. */
type ValueFor<Parts> = { [Name in keyof Parts]: Adds<Parts[Name]> }[keyof Parts] extends (value: infer Value) => void
  ? Value
  : never;
type ResultOf<P extends Part> = 'finish' extends keyof P
  ? NonNullable<P['finish']> extends (accumulator: never) => infer Result
    ? Result
    : never
  : ReturnType<P['init']>;

/** Several aggregates of the same records, with a result that has a field for each. */
function all<Parts extends Record<string, Part>>(
  fields: Parts,
): MergingAggregate<ValueFor<Parts>, unknown[], { [Name in keyof Parts]: ResultOf<Parts[Name]> }>;
function all(fields: Record<string, Part>): MergingAggregate<unknown, unknown[], Record<string, unknown>> {
  // In the order of their names, so that reordering the fields in the code doesn't mix up stored accumulators.
  const names = Object.keys(fields).sort();
  const parts = names.map((name) => fields[name] as MergingAggregate);
  const listed = names.map((name) => `${name}: ${descriptionOf(fields[name]!)}`).join(', ');
  return described<MergingAggregate<unknown, unknown[], Record<string, unknown>>>(`all({ ${listed} })`, {
    init: () => parts.map((part) => part.init()),
    add(each, value, record) {
      for (let index = 0; index < parts.length; index++) each[index] = parts[index]!.add(each[index], value, record);
      return each;
    },
    merge(earlier, later) {
      for (let index = 0; index < parts.length; index++)
        earlier[index] = parts[index]!.merge(earlier[index], later[index]);
      return earlier;
    },
    finish(each) {
      const results: Record<string, unknown> = {};
      for (let index = 0; index < parts.length; index++) results[names[index]!] = resultOf(parts[index]!, each[index]);
      return results;
    },
  });
}

export function resultOf<Accumulator>(
  aggregate: Aggregate<never, Accumulator, unknown>,
  accumulator: Accumulator,
): unknown {
  return aggregate.finish ? aggregate.finish(accumulator) : accumulator;
}

export const aggregates = {
  count,
  sum,
  min: extreme('min', Math.min),
  max: extreme('max', Math.max),
  average,
  all,
} as const;
