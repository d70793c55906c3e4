import { readFileSync } from 'node:fs';

const TICK_MS = 10;

export const round = (value: number) => Math.round(value * 10) / 10;

export function percentile(values: readonly number[], share: number) {
  return round(Float64Array.from(values).sort()[Math.floor(share * (values.length - 1))]!);
}

export function latencies(values: readonly number[]) {
  return { 'p50 ms': percentile(values, 0.5), 'p99 ms': percentile(values, 0.99), 'max ms': percentile(values, 1) };
}

/** From Linux's /proc. Pss counts shared pages once, and RssAnon leaves out the embedded store's mapped file. */
export function memoryMiB(pids: readonly number[], field: 'Pss' | 'RssAnon' | 'VmHWM') {
  if (process.platform !== 'linux') return Number.NaN;
  const file = field === 'Pss' ? 'smaps_rollup' : 'status';
  const kib = pids.map((pid) =>
    Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/${file}`, 'utf8'))![1]),
  );
  return Math.round(kib.reduce((sum, one) => sum + one) / 1_024);
}

export function report(name: string, figures: Record<string, number | string>) {
  const parts = Object.entries(figures).map(
    ([unit, value]) => `${typeof value === 'number' ? value.toLocaleString('en') : value} ${unit}`,
  );
  console.log(`${name.padEnd(52)} ${parts.join(', ')}`);
}

/** A shared machine's speed varies from minute to minute, and every figure with it. */
export function machineSpeed() {
  const text = JSON.stringify({ id: 123_456, key: 'k456', value: 72, sentAt: Date.now() });
  let rounds = 0;
  for (const end = performance.now() + 500; performance.now() < end; rounds += 1_000) {
    for (let count = 0; count < 1_000; count++) JSON.stringify(JSON.parse(text));
  }
  return 2 * rounds;
}

/** The time that processes and their threads have run, with that of the children that they have reaped. From Linux's /proc. */
export function cpuMs(pids: readonly number[]) {
  if (process.platform !== 'linux') return Number.NaN;
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ').slice(11, 15),
  );
  return TICK_MS * ticks.reduce((sum, one) => sum + Number(one), 0);
}

export async function timed<T>(run: () => Promise<T>) {
  const startedAt = performance.now();
  const result = await run();
  return { result, ms: performance.now() - startedAt };
}

export type Row = Record<string, number | string | undefined>;

/** As Markdown, with numbers to three digits. The rows' fields are the columns. */
export function printTable(title: string, rows: readonly Row[]) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const line = (cells: readonly Row[string][]) =>
    `| ${cells.map((cell = '') => cell.toLocaleString('en', { maximumSignificantDigits: 3 })).join(' | ')} |`;
  const body = rows.map((row) => line(columns.map((column) => row[column])));
  console.log([`\n${title}\n`, line(columns), `|${'---|'.repeat(columns.length)}`, ...body, ''].join('\n'));
}
