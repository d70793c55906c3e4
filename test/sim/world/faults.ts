import type { Random } from './random.js';

/** Chances for each message, call or record, except where a name gives a unit. */
export const NO_FAULTS = {
  drop: 0,
  duplicate: 0,
  /** Held back for up to the whole run. */
  delay: 0,
  loseHint: 0,
  /** A call to a store or database fails: before it applies, after, or with its commit still to come. */
  failCall: 0,
  /** A store's read stops before it has the bytes that were asked for. */
  shortRead: 0,
  /** A process crashes or freezes just before or just after a commit. */
  strikeAtCommit: 0,
  handlerThrows: 0,
  /** How many crashes, freezes, cuts and clock jumps come at arbitrary moments. */
  strikes: 0,
  skewMs: 0,
  jitterMs: 0,
  /** The computing time that passes between two looks at the clock. */
  computeMs: 0,
};

export type Faults = typeof NO_FAULTS;

/** Each kind is off in many runs, since one fault can hide what another would show. */
export function pickFaults(random: Random): Faults {
  const sometimes = (least: number, most: number) => (random.chance(0.55) ? random.span(least, most) : 0);
  return {
    drop: sometimes(0.005, 0.1),
    duplicate: sometimes(0.01, 0.2),
    delay: sometimes(0.01, 0.15),
    loseHint: sometimes(0.05, 1),
    failCall: sometimes(0.01, 0.15),
    shortRead: sometimes(0.3, 1),
    strikeAtCommit: sometimes(0.005, 0.06),
    handlerThrows: sometimes(0.02, 0.2),
    strikes: Math.round(sometimes(1, 8)),
    skewMs: Math.round(sometimes(10, 100_000)),
    jitterMs: random.span(0.1, 5),
    computeMs: random.chance(0.3) ? random.span(0.02, 1) : 0,
  };
}
