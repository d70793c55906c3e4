import { compareByKey, groupBy, type Keyed } from './sequences.js';

export interface Place {
  readonly partition: number;
  readonly offset: number;
}

export interface Stored<T = unknown> extends Keyed<T>, Place {}

/** A record with a value of its own, and what its producer was told. */
export interface Sent extends Keyed<string> {
  readonly producer: string;
  answer: Place | 'refused' | 'unknown';
}

/** Every answer was true: acknowledged records are stored once, in order and where it said, and refused ones are not. */
export function checkLedger(queue: string, sent: readonly Sent[], stored: readonly Stored<string>[]): string[] {
  const copies = groupBy(stored, ({ value }) => value);
  const sentByValue = new Map(sent.map((record) => [record.value, record]));
  const problems = [...copies.keys()]
    .filter((value) => !sentByValue.has(value))
    .map((value) => `${queue}: invented ${value}`);

  for (const { value, answer } of sent) {
    const found = copies.get(value) ?? [];
    if (answer === 'unknown') {
      if (found.length > 1) problems.push(`${queue}: repeated ${value}`);
    } else if (answer === 'refused') {
      if (found.length > 0) problems.push(`${queue}: stored ${value}, which it had refused`);
    } else if (found.length === 1 && (found[0]!.partition !== answer.partition || found[0]!.offset !== answer.offset)) {
      problems.push(`${queue}: ${value} is not at ${JSON.stringify(answer)}, where it was acknowledged`);
    }
  }

  // A record whose outcome is unknown may land at any later time, so it has no place in the order.
  const acknowledged = sent.filter(({ answer }) => typeof answer === 'object');
  for (const [producer, own] of groupBy(acknowledged, (record) => record.producer)) {
    const values = new Set(own.map(({ value }) => value));
    const found = stored.filter(({ value }) => values.has(value));
    problems.push(...compareByKey(`${queue}, from ${producer}`, own, found));
  }
  return problems;
}
