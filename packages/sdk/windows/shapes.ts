import type { Context } from '../context.js';
import type { QueueRecord } from '../queue.js';
import { wakeAt, wakeBy } from './event-timer.js';
import type { Folder, Subtotal } from './folder.js';
import type { MovingTotal } from './moving-total.js';
import { Panes } from './panes.js';

export interface Closed {
  readonly start: number;
  readonly end: number;
  readonly total: Subtotal;
}

/**
 * One way of cutting a key's records into windows. Its state, maps and timer go by its name, so the windows
 * that an earlier deployment opened can finish in their own shape.
 */
export abstract class Shape {
  protected readonly overlaps: boolean = false;

  constructor(
    readonly name: string,
    protected readonly folder: Folder,
  ) {}

  /** Counts the record in all of its windows. If it is too late for one, counts it in none and gives false. */
  abstract add(record: QueueRecord, ctx: Context): boolean;

  /**
   * Does what is due at the timer's time, which closes at most one window, and sets the timer again if more is left.
   * An operator may have skipped an earlier timer, or redriven this one after its work was done.
   */
  abstract close(at: number, ctx: Context): Closed | undefined;

  protected panes(ctx: Context): Panes {
    return new Panes(ctx, this.name, this.folder, this.overlaps);
  }

  /** `due` is the end of the record's first window. */
  protected addToPane(start: number, due: number, record: QueueRecord, ctx: Context): boolean {
    if (due <= ctx.recordWatermark) return false;
    if (this.panes(ctx).add(start, record)) wakeBy(ctx, this.name, due);
    return true;
  }

  /** Leaves the rest of a long job to the next firing, so that a step can end between them. */
  protected resumeAt(at: number, panes: Panes, past: MovingTotal, ctx: Context): undefined {
    panes.past = past;
    wakeAt(ctx, this.name, at);
  }

  /** Infinity means that the key has nothing left. */
  protected nextAt(at: number, panes: Panes, ctx: Context): void {
    if (at < Infinity) wakeAt(ctx, this.name, at);
    else panes.forget();
  }
}

/** The greatest multiple of `step` that is not above `time`. */
const floorTo = (time: number, step: number): number => Math.floor(time / step) * step;

class Tumbling extends Shape {
  constructor(
    name: string,
    folder: Folder,
    private readonly sizeMs: number,
    private readonly offsetMs: number,
  ) {
    super(name, folder);
  }

  add(record: QueueRecord, ctx: Context): boolean {
    const start = floorTo(record.timestamp - this.offsetMs, this.sizeMs) + this.offsetMs;
    return this.addToPane(start, start + this.sizeMs, record, ctx);
  }

  close(at: number, ctx: Context): Closed | undefined {
    const panes = this.panes(ctx);
    const start = panes.first;
    if (start + this.sizeMs > at) return void this.nextAt(start + this.sizeMs, panes, ctx);
    const total = panes.take(start);
    this.nextAt(panes.first + this.sizeMs, panes, ctx);
    return { start, end: start + this.sizeMs, total };
  }
}

/** Time is cut into panes wherever a window starts or ends, so a record is added once, however many windows it is in. */
class Hopping extends Shape {
  protected override readonly overlaps = true;

  constructor(
    name: string,
    folder: Folder,
    private readonly sizeMs: number,
    private readonly hopMs: number,
  ) {
    super(name, folder);
  }

  add(record: QueueRecord, ctx: Context): boolean {
    const end = this.endAfter(record.timestamp);
    return this.addToPane(Math.max(floorTo(record.timestamp, this.hopMs), end - this.hopMs), end, record, ctx);
  }

  close(end: number, ctx: Context): Closed | undefined {
    const start = end - this.sizeMs;
    const panes = this.panes(ctx);
    const { past } = panes;
    for (let pane = panes.first; pane < end; pane = panes.first) past.push(pane, panes.take(pane));
    if (!past.dropBefore(start)) return this.resumeAt(end, panes, past, ctx);
    const { total } = past;
    past.dropBefore(start + this.hopMs);
    panes.past = past;
    this.nextAt(past.latestTime === undefined ? this.endAfter(panes.first) : end + this.hopMs, panes, ctx);
    return total === undefined ? undefined : { start, end, total };
  }

  private endAfter(time: number): number {
    return floorTo(time - this.sizeMs, this.hopMs) + this.hopMs + this.sizeMs;
  }
}

/** A pane for each timestamp, and a window that ends with each pane. */
class Sliding extends Shape {
  protected override readonly overlaps = true;

  constructor(
    name: string,
    folder: Folder,
    private readonly sizeMs: number,
  ) {
    super(name, folder);
  }

  add(record: QueueRecord, ctx: Context): boolean {
    return this.addToPane(record.timestamp, record.timestamp + 1, record, ctx);
  }

  close(end: number, ctx: Context): Closed | undefined {
    const start = end - this.sizeMs;
    const panes = this.panes(ctx);
    const { past } = panes;
    if (panes.first < end - 1) return void wakeAt(ctx, this.name, panes.first + 1);
    if (!past.dropBefore(start)) return this.resumeAt(end, panes, past, ctx);
    const pane = panes.take(end - 1);
    if (pane !== undefined) past.push(end - 1, pane);
    panes.past = past;
    this.nextAt(Math.min(panes.first + 1, this.forgettingAt(past, end)), panes, ctx);
    return pane === undefined ? undefined : { start, end, total: past.total };
  }

  /**
   * With no window left to close, it wakes once more to forget the past. A busy key first aims at a round time before that,
   * so that most steps leave its timer where they found it.
   */
  private forgettingAt({ latestTime = Infinity, holdsSeveral }: MovingTotal, now: number): number {
    const at = latestTime + this.sizeMs + 1;
    return holdsSeveral && latestTime === now - 1 ? floorTo(at, this.sizeMs) : at;
  }
}

interface OpenSession {
  end: number;
  total: Subtotal;
}

class Sessions extends Shape {
  constructor(
    name: string,
    folder: Folder,
    private readonly gapMs: number,
  ) {
    super(name, folder);
  }

  add(record: QueueRecord, ctx: Context): boolean {
    const { timestamp } = record;
    const end = timestamp + this.gapMs;
    const open = ctx.map<OpenSession, number>(this.name);
    // Sessions don't overlap, so only the last two that start before the record's own end can touch it.
    let before: OpenSession | undefined;
    let after: [start: number, session: OpenSession] | undefined;
    for (const entry of open.entries({ to: end - 1, reverse: true })) {
      if (entry[0] > timestamp) after = entry;
      else {
        if (entry[1].end > timestamp) before = entry[1];
        break;
      }
    }
    // Behind the watermark, a record can join an open session. Any other might have belonged to one that has closed.
    if ((before ? before.end - 1 : timestamp) < ctx.recordWatermark) return false;

    const session = before ?? { end, total: undefined };
    session.total = this.folder.add(session.total, record);
    session.end = Math.max(session.end, after?.[1].end ?? end);
    if (after) {
      session.total = this.folder.merge(session.total, after[1].total);
      open.delete(after[0]);
    }
    if (!before) {
      open.set(timestamp, session);
      wakeBy(ctx, this.name, session.end);
    }
    return true;
  }

  /** The timer is left alone while a session grows, so it may come early. */
  close(at: number, ctx: Context): Closed | undefined {
    const open = ctx.map<OpenSession, number>(this.name);
    if (open.size === 0) return undefined;
    const [start, { end, total }] = open.entries().next().value as [number, OpenSession];
    if (end > at) return void wakeAt(ctx, this.name, end);
    open.delete(start);
    wakeAt(ctx, this.name, open.values().next().value?.end ?? Infinity);
    return { start, end, total };
  }
}

const SHAPES = { tumbling: Tumbling, hopping: Hopping, sliding: Sliding, session: Sessions };

export type ShapeKind = keyof typeof SHAPES;

/** From a name such as 'hopping 60000 10000'. Undefined for any other text. */
export function shapeNamed(name: string, folder: Folder): Shape | undefined {
  const [kind, first, second] = name.split(' ');
  if (!Object.hasOwn(SHAPES, kind!)) return undefined;
  return new SHAPES[kind as ShapeKind](name, folder, Number(first), Number(second ?? 0));
}
