const MESSAGE_BYTES_TARGET = 2 * 1_048_576;

/** Gathers what one turn of the event loop sends into one message. It adds no delay, and saves most of gRPC's cost. */
export class Coalescer<Item> {
  private items: Item[] = [];
  private bytes = 0;

  constructor(private readonly send: (items: Item[]) => void) {}

  add(item: Item, bytes: number): void {
    if (this.items.length === 0) process.nextTick(this.flush);
    this.items.push(item);
    this.bytes += bytes + 256;
    if (this.bytes >= MESSAGE_BYTES_TARGET) this.flush();
  }

  readonly flush = (): void => {
    const { items } = this;
    [this.items, this.bytes] = [[], 0];
    if (items.length > 0) this.send(items);
  };
}
