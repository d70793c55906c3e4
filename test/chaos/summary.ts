import { groupBy } from './checkers/sequences.js';
import type { Effects } from './faults.js';
import { type MemoryTrend, median } from './memory.js';
import type { Fault } from './schedule.js';

export interface Report {
  readonly faults: readonly Fault[];
  readonly effects: Effects;
  readonly facts: readonly string[];
  readonly memory: readonly MemoryTrend[];
}

export function section(title: string, lines: readonly string[]): string {
  return ['', title, ...lines.map((line) => `  ${line}`)].join('\n');
}

export function summarize({ faults, effects, facts, memory }: Report): string {
  const { electionPausesMs: pauses, disksReportedFull } = effects;
  const remarks: Record<string, string> = {
    'etcd leader lost': `the store's own pause: median ${median(pauses).toFixed()} ms, longest ${Math.max(...pauses).toFixed()} ms`,
    'full disk': `${disksReportedFull} seen by a writer as "the store is full"`,
  };
  const counts = [...groupBy(faults, ({ kind }) => kind)]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([kind, { length }]) => `${kind.padEnd(24)}${String(length).padStart(4)}  ${remarks[kind] ?? ''}`.trimEnd());
  const trends = memory
    .toSorted((a, b) => b.seconds - a.seconds)
    .map(({ id, seconds, megabytes, verdict }) => {
      const quarters = megabytes.map((size) => size.toFixed().padStart(5)).join('');
      return `${id.padEnd(18)}${String(seconds).padStart(5)} s${quarters}  ${verdict}`;
    });
  return [
    section(`Faults: ${faults.length}`, counts),
    section('Checked', facts),
    section("Memory: each process's longest life, and its megabytes in each quarter of it", trends),
  ].join('\n');
}
