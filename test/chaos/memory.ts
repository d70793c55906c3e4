import { readFileSync } from 'node:fs';
import type { Victim } from './cluster/victim.js';

const SAMPLE_EVERY_MS = 1_000;
/** A younger process is still compiling its code and sizing its heap. */
export const JUDGED_FROM_SECONDS = 300;
const GROWTH_MAX = 0.15;

export interface MemoryTrend {
  readonly id: string;
  readonly seconds: number;
  /** The median of each third of its life. */
  readonly megabytes: readonly number[];
  readonly verdict: 'flat' | 'GROWING' | 'too young to judge';
}

export const median = (numbers: readonly number[]) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1] ?? 0;

/** From one sample a second. The first third is warm-up, so the last is compared with the middle. */
export function trendOf(id: string, samples: readonly number[]): MemoryTrend {
  const third = samples.length / 3;
  const megabytes = [0, 1, 2].map((index) => median(samples.slice(index * third, (index + 1) * third)));
  const grown = megabytes[2]! > megabytes[1]! * (1 + GROWTH_MAX) ? 'GROWING' : 'flat';
  const verdict = samples.length < JUDGED_FROM_SECONDS ? 'too young to judge' : grown;
  return { id, seconds: samples.length, megabytes, verdict };
}

/** Gives a function that ends the sampling, and tells the trend of each process's longest life. */
export function sampleMemory(victims: readonly Victim[]): () => MemoryTrend[] {
  const lives = new Map(victims.map((victim) => [victim, new Map<number, number[]>()]));
  const timer = setInterval(() => {
    for (const [{ pid }, byPid] of lives) {
      const megabytes = pid && megabytesOf(pid);
      if (megabytes) (byPid.get(pid) ?? byPid.set(pid, []).get(pid)!).push(megabytes);
    }
  }, SAMPLE_EVERY_MS);
  return () => {
    clearInterval(timer);
    return [...lives].map(([{ id }, byPid]) =>
      trendOf(id, [...byPid.values()].sort((a, b) => b.length - a.length)[0] ?? []),
    );
  };
}

/** Anonymous memory only: the embedded store maps its file, which grows with the data. A dying process has none. */
function megabytesOf(pid: number): number {
  return Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1024;
}
