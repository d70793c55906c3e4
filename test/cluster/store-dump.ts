import { join } from 'node:path';
import { listAll } from '../../packages/log/list-all.js';
import { openStore } from '../../packages/store/open.js';
import type { Store } from '../../packages/store/store.js';

const NAMESPACES = ['queue', 'state'] as const;

/** By namespace and cell, with bytes in base64. */
export type Dump = Record<string, Record<string, { version: number; head: string; blobs: Record<number, string> }>>;

/** Opens the default store in a stopped cluster's data folder. */
export async function withStore<T>(
  data: string,
  namespace: (typeof NAMESPACES)[number],
  use: (store: Store) => Promise<T>,
) {
  const store = await openStore(`embedded:${join(data, 'stores', 'default')}`, { namespace, onProblem: console.warn });
  return use(store).finally(() => store.close());
}

export async function dumpStore(data: string): Promise<Dump> {
  const dump: Dump = { queue: {}, state: {} };
  for (const namespace of NAMESPACES) {
    await withStore(data, namespace, async (store) => {
      for await (const { cell, version, head } of listAll(store, '')) {
        const blobs: Record<number, string> = {};
        for (let after = 0; ; ) {
          const [blob] = (await store.read(cell, { after, bytesMax: 1 }))!.blobs;
          if (!blob) break;
          [blobs[blob.number], after] = [blob.bytes.toString('base64'), blob.number];
        }
        dump[namespace]![cell] = { version, head: head.toString('base64'), blobs };
      }
    });
  }
  return dump;
}

export async function restoreStore(data: string, dump: Dump): Promise<void> {
  for (const namespace of NAMESPACES) {
    await withStore(data, namespace, async (store) => {
      for (const [cell, { version, head, blobs }] of Object.entries(dump[namespace]!)) {
        const puts = Object.entries(blobs).map(([number, text]) => ({
          number: Number(number),
          bytes: Buffer.from(text, 'base64'),
        }));
        await store.commit(cell, 0, { version, head: Buffer.from(head, 'base64'), puts, deletes: [] });
      }
    });
  }
}
