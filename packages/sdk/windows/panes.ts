import type { Context, StateMap } from '../context.js';
import type { QueueRecord } from '../queue.js';
import type { Folder, Subtotal } from './folder.js';
import { type Ends, type ListedEnds, MovingTotal } from './moving-total.js';

/** What a key keeps in its state for one shape. */
interface Stored {
  /** One open pane. In steady traffic it is the only one, and a map would cost several times as much. */
  pane?: [start: number, subtotal: Subtotal];
  /** Whether the map has open panes. */
  more?: 1;
  past?: Ends | ListedEnds;
}

type State = Record<string, Stored | undefined>;

/** One key's stretches of time, each with its subtotal: those that still take records, and those that are past. */
export class Panes {
  private readonly state: State;
  private readonly stored: Stored;

  constructor(
    private readonly ctx: Context,
    private readonly name: string,
    private readonly folder: Folder,
  ) {
    ctx.state ??= {};
    this.state = ctx.state as State;
    this.stored = this.state[name] ??= {};
  }

  /** The start of the first open pane. Infinity if there is none. */
  get first(): number {
    const { pane, more } = this.stored;
    return Math.min(pane ? pane[0] : Infinity, more ? this.map.keys().next().value! : Infinity);
  }

  /** Changes to it count once it is set again. */
  get past(): MovingTotal {
    return new MovingTotal(this.stored.past, () => this.ctx.map(`${this.name} past`), this.folder);
  }

  set past({ ends }: MovingTotal) {
    this.stored.past = ends;
  }

  /** Says whether that opened the pane. */
  add(start: number, record: QueueRecord): boolean {
    const { stored, folder } = this;
    if (stored.pane?.[0] === start) {
      stored.pane[1] = folder.add(stored.pane[1], record);
      return false;
    }
    const before = stored.more && this.map.get(start);
    const after = folder.add(before, record);
    if (before === undefined && !stored.pane) stored.pane = [start, after];
    else {
      stored.more = 1;
      this.map.set(start, after);
    }
    return before === undefined;
  }

  /** Undefined if there is no such pane. */
  take(start: number): Subtotal {
    const { stored } = this;
    const { pane } = stored;
    if (pane?.[0] === start) {
      stored.pane = undefined;
      return pane[1];
    }
    if (!stored.more) return undefined;
    const { map } = this;
    const subtotal = map.get(start);
    map.delete(start);
    if (map.size === 0) stored.more = undefined;
    return subtotal;
  }

  /** Once none is left. */
  forget(): void {
    this.state[this.name] = undefined;
    if (Object.values(this.state).every((stored) => stored === undefined)) this.ctx.state = undefined;
  }

  private get map(): StateMap<Subtotal, number> {
    return this.ctx.map(this.name);
  }
}
