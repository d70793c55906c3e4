import { setTimeout as sleep } from 'node:timers/promises';
import type { Random } from '../sim/world/random.js';
import type { FaultKind, Target } from './faults.js';
import type { Journal } from './journal.js';
import { unlessStuck } from './patience.js';

/** 375 faults in ten minutes. Most last longer than this, so they overlap. */
const FAULT_EVERY_MS = 1_600;

export interface Fault {
  readonly kind: string;
  readonly target: Target;
  readonly atMs: number;
  readonly holdMs: number;
}

/** Deals the kinds like cards, so that even a short run meets them all. */
export function planFaults(kinds: readonly FaultKind[], random: Random, runMs: number): Fault[] {
  const plan: Fault[] = [];
  const deck: FaultKind[] = [];
  for (let atMs = 0; atMs < runMs; atMs += FAULT_EVERY_MS) {
    if (deck.length === 0) deck.push(...kinds.flatMap((kind) => Array<FaultKind>(kind.share).fill(kind)));
    const { name, targets, holdMs } = deck.splice(random.int(0, deck.length - 1), 1)[0]!;
    const busy = plan.filter((fault) => fault.atMs + fault.holdMs > atMs).map(({ target }) => target.name);
    const idle = targets.filter((target) => !busy.includes(target.name));
    const target = random.pick(idle.length > 0 ? idle : targets);
    plan.push({ kind: name, target, atMs, holdMs: Math.round(Math.min(random.span(...holdMs), runMs - atMs)) });
  }
  return plan;
}

/** Resolves when every fault has been injected and undone. */
export async function inject(plan: readonly Fault[], journal: Journal): Promise<void> {
  const startedAt = performance.now();
  const lastOn = new Map<string, Promise<void>>();
  for (const { kind, target, atMs, holdMs } of plan) {
    await sleep(Math.max(0, startedAt + atMs - performance.now()));
    const strike = async () => {
      journal.note('fault', `${kind}: ${target.name}, for ${holdMs} ms`);
      await target.strike(holdMs).catch((error) => journal.violation(`${kind} of ${target.name} failed: ${error}`));
      journal.note('healed', `${kind}: ${target.name}`);
    };
    lastOn.set(target.name, Promise.resolve(lastOn.get(target.name)).then(strike));
  }
  await Promise.all([...lastOn].map(([name, last]) => unlessStuck(`${name} to come back`, last)));
}
