/** The only source of chance in a run. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = Math.imul(seed ^ (seed >>> 15), 0x9e3779b1);
  }

  /** In [0, 1), by Mulberry32. */
  next(): number {
    this.state = (this.state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 15), this.state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return probability > 0 && this.next() < probability;
  }

  /** Both ends included. */
  int(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<const T>(choices: readonly T[]): T {
    return choices[this.int(0, choices.length - 1)]!;
  }

  /** Every order of magnitude is as likely as any other. */
  span(least: number, most: number): number {
    return least * (most / least) ** this.next();
  }

  id(): string {
    return this.int(0, 2 ** 30).toString(36) + this.int(0, 2 ** 30).toString(36);
  }
}
