import { InvalidArgumentError } from 'commander';
import type { From } from '../client/start-offset.js';
import { type Duration, toMs } from '../protocol/duration.js';
import { messageOf } from '../protocol/errors.js';

// Parsers for commander. What they throw is wrong usage.

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

export const port = wholeNumber(0, 65_535);

export function duration(text: string): Duration {
  try {
    return toMs(text, 'It');
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

const BYTE_UNITS: Record<string, number> = {
  '': 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
};

export function bytes(text: string): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(text.toLowerCase()) ?? [];
  const size = Math.round(Number(count) * BYTE_UNITS[unit]!);
  if (Number.isSafeInteger(size) && size > 0) return size;
  throw new InvalidArgumentError('Give a size such as 500000, 64MiB or 2GB.');
}

export function ratio(text: string): number {
  if (/^(0?\.\d+|0|1(\.0+)?)$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number from 0 to 1.');
}

export function or<T>(word: string, parse: (text: string) => T): (text: string) => T | string {
  return (text) => (text === word ? word : parse(text));
}

export function list(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').filter(Boolean)];
}

export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** A time needs its zone, since the cluster and its user may be in different ones. */
export function place(text: string): From {
  if (text === 'earliest' || text === 'latest') return text;
  if (/^\d+$/.test(text)) return wholeNumber(0)(text);
  const timestamp = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(text) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(timestamp)) return { timestamp };
  throw new InvalidArgumentError(
    'Give earliest, latest, an offset, or a time such as 2027-01-31 (UTC) or 2027-01-31T09:00:00Z.',
  );
}
