import type { Cancel } from '../../../packages/protocol/ports.js';

interface Event {
  readonly at: number;
  readonly order: number;
  run: (() => void) | undefined;
}

const RESOLVED = Promise.resolve();
const precedes = (a: Event, b: Event) => a.at < b.at || (a.at === b.at && a.order < b.order);

/** The fake clock. It runs one event, lets every promise that follows from it settle, and jumps to the next. */
export class Scheduler {
  now = 0;
  events = 0;
  eventsMax = 500_000;
  private scheduled = 0;
  private readonly heap: Event[] = [];
  private outcome: { error?: unknown } | undefined;

  after(delayMs: number, run: () => void): Cancel {
    const { heap } = this;
    const event: Event = { at: this.now + Math.max(0, delayMs), order: this.scheduled++, run };
    let index = heap.length;
    for (; index > 0 && precedes(event, heap[(index - 1) >> 1]!); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1]!;
    }
    heap[index] = event;
    return () => {
      event.run = undefined;
    };
  }

  /** Ends the run, even from inside code that would catch a throw. */
  fail(error: unknown): void {
    if (!this.outcome?.error) this.outcome = { error };
  }

  run(main: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      // A tick that is asked for from a microtask comes only once no microtask is left.
      const whenSettled = () => process.nextTick(step);
      const step = () => {
        if (this.outcome) return this.outcome.error ? reject(this.outcome.error) : resolve();
        try {
          this.runNext();
        } catch (error) {
          this.fail(error);
        }
        void RESOLVED.then(whenSettled);
      };
      main().then(
        () => {
          this.outcome ??= {};
        },
        (error) => this.fail(error),
      );
      void RESOLVED.then(whenSettled);
    });
  }

  private runNext(): void {
    let event = this.pop();
    while (!event.run) event = this.pop();
    if (++this.events > this.eventsMax) throw new Error(`The run is still busy after ${this.eventsMax} events.`);
    this.now = event.at;
    event.run();
  }

  private pop(): Event {
    const { heap } = this;
    const [first, last] = [heap[0], heap.pop()];
    if (!first || !last) throw new Error('Everything is waiting, and nothing is left to happen.');
    if (first === last) return first;
    let index = 0;
    for (let child = 1; child < heap.length; index = child, child = 2 * index + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      if (!precedes(heap[child]!, last)) break;
      heap[index] = heap[child]!;
    }
    heap[index] = last;
    return first;
  }
}
