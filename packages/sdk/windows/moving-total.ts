import type { StateMap } from '../context.js';
import { copy } from '../copy.js';
import type { Folder, Subtotal } from './folder.js';
import {
  firstOf,
  type ListedPage,
  type Page,
  pageFrom,
  panesOf,
  type Row,
  rowFrom,
  withoutFirst,
  withPane,
} from './pages.js';

const PAGE_PANES_MAX = 12;
const PAGE_LENGTH_MAX = 1_000;
const FANOUT = 8;
const PAGES_DROPPED_AT_ONCE = 4;

/** The two ends of the queue, which every step that meets the key rewrites. `MovingTotal` explains the fields. */
export type Ends = [
  latestTime: number,
  spanMs: number,
  front: Row,
  back: Page,
  backPanes: number,
  first: number,
  next: number,
  rest?: Subtotal,
];

/** The same, as release 0.2 stored them. That release fails to close a window on `Ends`, and so can't misread them. */
export interface ListedEnds {
  front: ListedPage;
  rest?: Subtotal;
  first: number;
  next: number;
  back?: ListedPage;
}

function endsFrom({ front, rest, first, next, back }: ListedEnds): Ends {
  const [start, offsets] = back ?? front;
  const latestTime = start + offsets.at(-1)!;
  const [oldestTime, row] = rowFrom(pageFrom(front), (total) => total);
  return [latestTime, latestTime - oldestTime, row, pageFrom(back ?? ''), back?.[1].length ?? 0, first, next, rest];
}

/**
 * The pages' totals form a tree. A node lists the totals of up to FANOUT runs of `span` pages each, and this is the key of
 * the one that covers a page.
 */
const nodeKey = (page: number, span: number): string => `${span}:${Math.floor(page / span / FANOUT)}`;

/**
 * A queue of panes that knows its total, without needing an aggregate that can subtract. Most calls touch only its ends,
 * and turning a page touches a logarithmic number of entries, so a window of any length fits a step.
 */
export class MovingTotal {
  private latest = 0;
  private oldest = 0;
  /** In place of each pane it has the total from that one to the page's end. Empty only if the whole queue is. */
  private front: Row = '';
  private back: Page = '';
  private backPanes = 0;
  /** The pages between the ends are in the map, with the numbers from `first` up to, but not including, `next`. */
  private first = 0;
  private next = 0;
  /** The total of all that follows `front`. */
  private rest: Subtotal;

  constructor(
    stored: Ends | ListedEnds | undefined,
    private readonly map: () => StateMap,
    private readonly folder: Folder,
  ) {
    if (!stored) return;
    const ends = Array.isArray(stored) ? stored : endsFrom(stored);
    this.latest = ends[0];
    this.oldest = ends[0] - ends[1];
    this.front = ends[2];
    this.back = ends[3];
    this.backPanes = ends[4];
    this.first = ends[5];
    this.next = ends[6];
    this.rest = ends[7];
  }

  /** What to store. */
  get ends(): Ends {
    const { latest, oldest, front, back, backPanes, first, next, rest } = this;
    return rest === undefined
      ? [latest, latest - oldest, front, back, backPanes, first, next]
      : [latest, latest - oldest, front, back, backPanes, first, next, rest];
  }

  /** Undefined if it is empty. */
  get latestTime(): number | undefined {
    return this.front === '' ? undefined : this.latest;
  }

  get holdsSeveral(): boolean {
    return this.front !== '' && this.oldest < this.latest;
  }

  /** Undefined if it is empty. */
  get total(): Subtotal {
    return this.front === '' ? undefined : this.folder.merge(firstOf(this.front), copy(this.rest));
  }

  /** Uses the pane up. The time must be later than all before it. */
  push(time: number, pane: Subtotal): void {
    if (this.front === '') this.setFront(withPane('', time, pane));
    else {
      if (this.backPanes >= PAGE_PANES_MAX || this.back.length >= PAGE_LENGTH_MAX) this.storeBack(this.map());
      this.back = withPane(this.back, this.backPanes++ === 0 ? time : time - this.latest, pane);
      this.rest = this.folder.merge(this.rest, pane);
    }
    this.latest = time;
  }

  /** Gives false if there were more than a step should take on at once. It must then be called again. */
  dropBefore(time: number): boolean {
    if (this.front !== '' && this.latest < time) this.clear();
    for (let pages = 0; this.front !== '' && this.oldest < time; ) {
      const shorter = withoutFirst(this.front);
      if (shorter) {
        this.oldest += shorter[0];
        this.front = shorter[1];
      } else if (pages++ === PAGES_DROPPED_AT_ONCE) return false;
      else if (this.first < this.next) this.loadFront(this.map());
      else {
        this.setFront(this.takeBack());
        this.rest = undefined;
      }
    }
    return true;
  }

  private clear(): void {
    if (this.next > 0) this.map().clear();
    this.takeBack();
    [this.front, this.first, this.next, this.rest] = ['', 0, 0, undefined];
  }

  private takeBack(): Page {
    const { back } = this;
    [this.back, this.backPanes] = ['', 0];
    return back;
  }

  private setFront(page: Page): void {
    let total: Subtotal;
    [this.oldest, this.front] = rowFrom(page, (pane) => {
      total = this.folder.merge(pane, total);
      return total;
    });
  }

  private loadFront(map: StateMap): void {
    const number = this.first++;
    this.setFront(pageFrom(map.get(number) as Page | ListedPage));
    map.delete(number);
    for (let span = 1; this.first % (span * FANOUT) === 0; span *= FANOUT) map.delete(nodeKey(number, span));

    let stored: Subtotal;
    for (let page = this.first; page < this.next; ) {
      let span = 1;
      while (page % (span * FANOUT) === 0 && page + span * FANOUT <= this.next) span *= FANOUT;
      // A node has only whole runs, so all from this one on belong.
      const runs = (map.get(nodeKey(page, span)) as Subtotal[]).slice((page / span) % FANOUT);
      stored = this.fold(stored, copy(runs));
      page += runs.length * span;
    }
    this.rest = this.fold(stored, panesOf(this.back));
  }

  private storeBack(map: StateMap): void {
    const [number, page] = [this.next++, this.takeBack()];
    map.set(number, page);
    for (let span = 1, parts = panesOf(page); ; span *= FANOUT) {
      const node = (map.get(nodeKey(number, span)) as Subtotal[] | undefined) ?? [];
      map.set(nodeKey(number, span), node);
      if (node.push(this.fold(undefined, parts)) < FANOUT) break;
      parts = copy(node);
    }
  }

  /** Uses the parts up. */
  private fold(total: Subtotal, parts: readonly Subtotal[]): Subtotal {
    return parts.reduce((sum, part) => this.folder.merge(sum, part), total);
  }
}
