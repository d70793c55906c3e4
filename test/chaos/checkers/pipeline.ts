import { checkLedger, type Sent, type Stored } from './ledger.js';
import { checkSums, compareByKey, groupBy, type Keyed } from './sequences.js';

export interface Rolled {
  id: string;
  drawn: number;
  sum: number;
  clock: number;
}

export interface Folded {
  input: Rolled;
  drawn: number;
  sum: number;
  clock: number;
  /** What the same step wrote to the compacted queue. */
  change: Keyed<string | null>;
}

export interface PipelineResult {
  sent: Sent[];
  events: Stored<string>[];
  rolled: Keyed<Rolled>[];
  /** What a consumer was shown of that queue while the faults ran. */
  rolledLive: Keyed<Rolled>[];
  foldedRows: Keyed<Folded>[];
  latestRows: Keyed<string | null>[];
  /** Each handler's committed sum, by key. */
  states: Record<'roll' | 'fold', Map<string, number>>;
  /** Tables of the compacted queue, by how they were made. */
  tables: Record<string, [string, string][]>;
}

/** Each stage holds exactly what the one before it implies. */
export function checkPipeline(result: PipelineResult): string[] {
  const { sent, events, rolled, rolledLive, foldedRows, latestRows, states, tables } = result;
  const changes = foldedRows.map(({ value }) => value.change);
  const model = [...new Map(changes.map(({ key, value }) => [key, value]))].filter(([, value]) => value !== null);
  const asRecords = (entries: [string, unknown][]) => entries.map(([key, value]) => ({ key, value }));
  return [
    ...checkLedger('events', sent, events),
    ...compareByKey(
      'rolled',
      events,
      rolled.map(({ key, value }) => ({ key, value: value.id })),
    ),
    ...compareByKey('rolled, as consumed live', rolled, rolledLive),
    ...compareByKey(
      'folded_rows',
      rolled,
      foldedRows.map(({ key, value }) => ({ key, value: value.input })),
    ),
    ...compareByKey('latest_rows', changes, latestRows),
    ...checkHandler('roll', rolled, states.roll),
    ...checkHandler('fold', foldedRows, states.fold),
    ...checkTime(foldedRows),
    ...Object.entries(tables).flatMap(([name, table]) => compareByKey(name, asRecords(model), asRecords(table))),
  ];
}

function checkHandler(name: string, outputs: Keyed<Rolled | Folded>[], state: Map<string, number>): string[] {
  const byKey = groupBy(outputs, ({ key }) => key);
  return [...new Set([...byKey.keys(), ...state.keys()])].flatMap((key) => {
    const steps = (byKey.get(key) ?? []).map(({ value }) => value);
    return checkSums(`${name}, key ${key}`, steps, state.get(key) ?? 0);
  });
}

function checkTime(rows: Keyed<Folded>[]): string[] {
  return [...groupBy(rows, ({ key }) => key)]
    .filter(([, own]) => own.some(({ value }, index) => value.clock < (own[index - 1]?.value.clock ?? 0)))
    .map(([key]) => `fold, key ${key}: the step's time went back`);
}
