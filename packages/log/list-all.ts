import type { ListedCell, Store } from '../store/store.js';

const PAGE_CELLS = 100;

export async function* listAll(store: Store, prefix: string): AsyncGenerator<ListedCell> {
  for (let after = ''; ; ) {
    const cells = await store.list(prefix, after, PAGE_CELLS);
    if (cells.length === 0) return;
    yield* cells;
    after = cells.at(-1)!.cell;
  }
}
