/** Items in the order of their times, as a binary heap. */
export class TimeHeap<Item> {
  private readonly times: number[] = [];
  private readonly items: Item[] = [];

  /** Equal times go by name, so that the order doesn't depend on a replica's history. */
  constructor(private readonly nameOf: (item: Item) => string) {}

  get size(): number {
    return this.times.length;
  }

  /** Infinity if it is empty. */
  get earliest(): number {
    return this.times.length > 0 ? this.times[0]! : Infinity;
  }

  /** The first item for which `holds` is true, if its time is no later than `through`. Those before it are removed. */
  first(through: number, holds: (item: Item, time: number) => boolean): Item | undefined {
    const { times, items } = this;
    while (times.length > 0 && times[0]! <= through) {
      if (holds(items[0]!, times[0]!)) return items[0];
      this.passedOver?.(items[0]!, times[0]!);
      this.removeFirst();
    }
    return undefined;
  }

  add(time: number, item: Item): void {
    let at = this.times.length;
    for (let parent = (at - 1) >> 1; at > 0 && !this.precedes(parent, time, item); parent = (at - 1) >> 1) {
      this.put(at, this.times[parent]!, this.items[parent]!);
      at = parent;
    }
    this.put(at, time, item);
  }

  /** Learns of each item that `first` removes. */
  protected passedOver?(item: Item, time: number): void;

  private removeFirst(): void {
    const { times, items } = this;
    const time = times.pop()!;
    const item = items.pop()!;
    if (times.length === 0) return;
    let at = 0;
    for (let child = 1; child < times.length; child = 2 * at + 1) {
      if (child + 1 < times.length && this.precedes(child + 1, times[child]!, items[child]!)) child++;
      if (!this.precedes(child, time, item)) break;
      this.put(at, times[child]!, items[child]!);
      at = child;
    }
    this.put(at, time, item);
  }

  private precedes(at: number, time: number, item: Item): boolean {
    const other = this.times[at]!;
    return other < time || (other === time && this.nameOf(this.items[at]!) <= this.nameOf(item));
  }

  private put(at: number, time: number, item: Item): void {
    this.times[at] = time;
    this.items[at] = item;
  }
}
