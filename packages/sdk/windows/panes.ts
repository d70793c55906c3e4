import type { Context, StateMap } from '../context.js';
import type { QueueRecord } from '../queue.js';
import type { Folder, Subtotal } from './folder.js';
import { type Ends, type ListedEnds, MovingTotal } from './moving-total.js';

/** An open pane in a map costs several times as much. */
const NEAR_PANES_MAX = 12;

type Pane = [start: number, subtotal: Subtotal];

/** What a key keeps in its state for one shape. Its open panes are in three places, in no order. */
interface Stored {
  /** Without `grace`, it is mostly the only one. */
  pane?: Pane;
  /** Never empty. Release 0.2 doesn't know them, so they come only beside a `past` that stops it from closing a window. */
  near?: Pane[];
  /** Whether the map has any. */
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
    /** Whether the shape's windows overlap. */
    private readonly hasPast: boolean,
  ) {
    ctx.state ??= {};
    this.state = ctx.state as State;
    this.stored = this.state[name] ??= {};
  }

  /** The start of the first open pane. Infinity if there is none. */
  get first(): number {
    const { pane, near, more } = this.stored;
    let first = Math.min(pane ? pane[0] : Infinity, more ? this.map.keys().next().value! : Infinity);
    if (near) for (const other of near) first = Math.min(first, other[0]);
    return first;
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
    const inline = stored.pane?.[0] === start ? stored.pane : stored.near?.find((pane) => pane[0] === start);
    if (inline) {
      inline[1] = folder.add(inline[1], record);
      return false;
    }
    const before = stored.more && this.map.get(start);
    const after = folder.add(before, record);
    if (before !== undefined || !this.keepInline([start, after])) {
      stored.more = 1;
      this.map.set(start, after);
    }
    return before === undefined;
  }

  /** Undefined if there is no such pane. During an upgrade, the older twin may have opened it a second time. */
  take(start: number): Subtotal {
    const { folder } = this;
    return folder.merge(folder.merge(this.takeNear(start), this.takeUsual(start)), this.takeMapped(start));
  }

  /** Once none is left. */
  forget(): void {
    this.state[this.name] = undefined;
    if (Object.values(this.state).every((stored) => stored === undefined)) this.ctx.state = undefined;
  }

  /** Says whether there was room. */
  private keepInline(pane: Pane): boolean {
    const { stored } = this;
    if (!stored.pane) stored.pane = pane;
    else if (!this.hasPast || stored.near?.length === NEAR_PANES_MAX) return false;
    else if (stored.near) stored.near.push(pane);
    else {
      stored.near = [pane];
      if (!Array.isArray(stored.past)) stored.past = this.past.ends;
    }
    return true;
  }

  private takeUsual(start: number): Subtotal {
    const { pane } = this.stored;
    if (pane?.[0] !== start) return undefined;
    this.stored.pane = undefined;
    return pane[1];
  }

  private takeNear(start: number): Subtotal {
    const { near } = this.stored;
    const index = near?.findIndex((pane) => pane[0] === start) ?? -1;
    if (!near || index < 0) return undefined;
    const subtotal = near[index]![1];
    near[index] = near.at(-1)!;
    near.pop();
    if (near.length === 0) this.stored.near = undefined;
    return subtotal;
  }

  private takeMapped(start: number): Subtotal {
    if (!this.stored.more) return undefined;
    const { map } = this;
    const subtotal = map.get(start);
    map.delete(start);
    if (map.size === 0) this.stored.more = undefined;
    return subtotal;
  }

  private get map(): StateMap<Subtotal, number> {
    return this.ctx.map(this.name);
  }
}
