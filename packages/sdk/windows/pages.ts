import { writeJson } from '../../protocol/json-write.js';
import type { Subtotal } from './folder.js';

// A window's past panes are kept as text inside the key's JSON. Each is then coded a fixed number of times in its life,
// and not once in every step that meets the key.

/** JSON's items in turn: a pane's time less that of the one before it, and the pane. */
export type Page = string;

/** A page as an array, which is how release 0.2 stored it. */
export type ListedPage = [start: number, offsets: number[], panes: Subtotal[]];

/** Subtotals as JSON, with the step in time from each to the next: `subtotal|step|subtotal`. */
export type Row = string;

const BAR = '|';

const itemsOf = (page: Page): unknown[] => JSON.parse(`[${page}]`);

export function withPane(page: Page, stepMs: number, pane: Subtotal): Page {
  return `${page === '' ? '' : `${page},`}${stepMs},${writeJson(pane, 'accumulator')}`;
}

export function pageFrom(page: Page | ListedPage): Page {
  if (typeof page === 'string') return page;
  const [start, offsets, panes] = page;
  return offsets.reduce((text, offset, at) => withPane(text, offset - (offsets[at - 1] ?? -start), panes[at]), '');
}

export function panesOf(page: Page): Subtotal[] {
  return itemsOf(page).filter((_, at) => at % 2 === 1);
}

/** A page as a row of what `convert` makes of its panes, which it gets last first. Also gives the first one's time. */
export function rowFrom(page: Page, convert: (pane: Subtotal) => Subtotal): [time: number, row: Row] {
  const items = itemsOf(page);
  let row = '';
  for (let at = items.length - 1; at > 0; at -= 2) {
    // JSON has a bar only inside a string, where an escape means the same.
    const json = writeJson(convert(items[at]), 'accumulator').replaceAll(BAR, '\\u007c');
    row = row === '' ? json : `${json}${BAR}${items[at + 1]}${BAR}${row}`;
  }
  return [items[0] as number, row];
}

export function firstOf(row: Row): Subtotal {
  const end = row.indexOf(BAR);
  return JSON.parse(end < 0 ? row : row.slice(0, end));
}

/** Undefined if the row has only one. */
export function withoutFirst(row: Row): [stepMs: number, row: Row] | undefined {
  const stepAt = row.indexOf(BAR) + 1;
  if (stepAt === 0) return undefined;
  const end = row.indexOf(BAR, stepAt);
  return [Number(row.slice(stepAt, end)), row.slice(end + 1)];
}
