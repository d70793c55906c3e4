import { readFileSync } from 'node:fs';
import type { Victim } from './cluster/victim.js';

const SAMPLE_EVERY_MS = 1_000;
/** A younger process is still compiling its code and sizing its heap. */
const JUDGED_FROM_SECONDS = 300;
const FLAT_WITHIN = 0.15;
const RISE_FROM = 0.05;

export interface MemoryTrend {
  readonly id: string;
  readonly seconds: number;
  /** The median of each quarter of its life. */
  readonly megabytes: readonly number[];
  readonly verdict: 'flat' | 'rose once' | 'GROWING' | 'too young to judge';
}

export const median = (numbers: readonly number[]) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1] ?? 0;

/** From one sample a second. */
export function trendOf(id: string, samples: readonly number[]): MemoryTrend {
  const quarter = samples.length / 4;
  const megabytes = [0, 1, 2, 3].map((index) => median(samples.slice(index * quarter, (index + 1) * quarter)));
  const verdict = samples.length < JUDGED_FROM_SECONDS ? 'too young to judge' : verdictOn(megabytes);
  return { id, seconds: samples.length, megabytes, verdict };
}

/** The first quarter is warm-up. One backlog can raise the figure for good, since malloc keeps what it got. A leak goes on. */
function verdictOn([, second = 0, third = 0, fourth = 0]: readonly number[]): MemoryTrend['verdict'] {
  if (fourth <= second * (1 + FLAT_WITHIN)) return 'flat';
  return third > second * (1 + RISE_FROM) && fourth > third * (1 + RISE_FROM) ? 'GROWING' : 'rose once';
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
