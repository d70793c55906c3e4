export interface Keyed<T = unknown> {
  readonly key: string;
  readonly value: T;
}

export function groupBy<T>(items: Iterable<T>, nameOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) (groups.get(nameOf(item)) ?? groups.set(nameOf(item), []).get(nameOf(item))!).push(item);
  return groups;
}

/** How `found` differs from `expected`. Equal items may come more than once in either. */
export function compareSequences(place: string, expected: readonly unknown[], found: readonly unknown[]): string[] {
  const [wanted, got] = [expected, found].map((items) => items.map((item) => JSON.stringify(item))) as [
    string[],
    string[],
  ];
  const [wantedCopies, gotCopies] = [groupBy(wanted, String), groupBy(got, String)];
  const problems = [...new Set([...wanted, ...got])].flatMap((item) => {
    const [due, count] = [wantedCopies.get(item)?.length ?? 0, gotCopies.get(item)?.length ?? 0];
    if (count === due) return [];
    return `${place}: ${count < due ? 'lost' : due === 0 ? 'invented' : 'repeated'} ${item}`;
  });
  if (problems.length > 0) return problems;
  const index = got.findIndex((item, at) => item !== wanted[at]);
  return index < 0 ? [] : [`${place}: reordered ${got[index]} before ${wanted[index]}`];
}

/** Order is promised only within a key. */
export function compareByKey(place: string, expected: readonly Keyed[], found: readonly Keyed[]): string[] {
  const [wanted, got] = [groupBy(expected, ({ key }) => key), groupBy(found, ({ key }) => key)];
  const values = (records: Keyed[] = []) => records.map(({ value }) => value);
  return [...new Set([...wanted.keys(), ...got.keys()])].flatMap((key) =>
    compareSequences(`${place}, key ${key}`, values(wanted.get(key)), values(got.get(key))),
  );
}

/** Each record's sum is the one before plus its own number, and the last is the committed state. */
export function checkSums(place: string, steps: readonly { drawn: number; sum: number }[], state: number): string[] {
  const broken = steps.find(({ drawn, sum }, index) => sum !== (steps[index - 1]?.sum ?? 0) + drawn);
  if (broken) return [`${place}: ${JSON.stringify(broken)} does not follow from the record before it`];
  const last = steps.at(-1)?.sum ?? 0;
  return last === state ? [] : [`${place}: the state is ${state}, but the outputs add up to ${last}`];
}
