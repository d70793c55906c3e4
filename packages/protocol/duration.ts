import { DeadheatError } from './errors.js';

const UNIT_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1_000, ms: 1 } as const;
type Unit = keyof typeof UNIT_MS;

export const { s: SECOND_MS, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS } = UNIT_MS;

/** Milliseconds, or a number with its unit, such as `'250ms'`, `'1.5s'`, `'10m'`, `'1h'` or `'30d'`. */
export type Duration = number | `${number}${Unit}`;

export function toMs(duration: Duration | string, what: string): number {
  const match = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(typeof duration === 'number' ? `${duration}ms` : duration);
  const ms = match ? Math.round(Number(match[1]) * UNIT_MS[match[2] as Unit]) : Number.NaN;
  if (Number.isSafeInteger(ms)) return ms;
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    `${what} is "${duration}". Give a duration such as 250ms, 10s, 5m, 1h or 30d.`,
  );
}

/** In the largest unit that fits, to one decimal place. */
export function formatMs(ms: number): string {
  const [unit, unitMs] = Object.entries(UNIT_MS).find(([name, size]) => ms >= (name === 'd' ? 2 * size : size)) ?? [
    'ms',
    1,
  ];
  return `${Number((ms / unitMs).toFixed(1))}${unit}`;
}
