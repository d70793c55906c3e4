/** Lets only so many tasks run at once, in the order in which they came. */
export class Turnstile {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  async pass<T>(task: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.add(resolve));
    try {
      return await task();
    } finally {
      const [next] = this.waiting;
      if (next && this.waiting.delete(next)) next();
      else this.free++;
    }
  }
}
