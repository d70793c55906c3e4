import { readFileSync } from 'node:fs';

export const round = (value: number) => Math.round(value * 10) / 10;

export function percentile(values: readonly number[], share: number) {
  return round(Float64Array.from(values).sort()[Math.floor(share * (values.length - 1))]!);
}

export function latencies(values: readonly number[]) {
  return { 'p50 ms': percentile(values, 0.5), 'p99 ms': percentile(values, 0.99), 'max ms': percentile(values, 1) };
}

/** From Linux's /proc. Pss counts shared pages once, and RssAnon leaves out the embedded store's mapped file. */
export function memoryMiB(pids: readonly number[], field: 'Pss' | 'RssAnon') {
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
