const DELAY_MS_MIN = 4;
const USUAL_TIMES = 3;
const SMOOTHING = 16;

/** How long to wait for something before trying its twin: a few times what it usually takes. */
export class HedgeDelay {
  private usualMs = 0;

  get ms(): number {
    return Math.max(DELAY_MS_MIN, USUAL_TIMES * this.usualMs);
  }

  /** One slow answer counts for little, or a single stall would delay the hedges after it. */
  measured(tookMs: number): void {
    this.usualMs += (Math.min(tookMs, this.ms) - this.usualMs) / SMOOTHING;
  }
}
