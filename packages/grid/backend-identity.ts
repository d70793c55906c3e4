import type { Cluster } from '../client/cluster.js';
import { DeadheatError } from '../protocol/errors.js';
import type { LogKind } from '../protocol/operations.js';
import type { World } from '../protocol/ports.js';
import type { Store } from '../store/store.js';

const IDENTITY_CELL = 'identity';

/** A random id that a store is given at its first use, and keeps. */
export async function identityOf(store: Store, world: World): Promise<string> {
  for (;;) {
    const cell = await store.read(IDENTITY_CELL);
    if (cell) return cell.head.toString();
    await store.commit(IDENTITY_CELL, 0, { version: 1, head: Buffer.from(world.randomId()), puts: [], deletes: [] });
  }
}

export function wrongStore(backend: string): DeadheatError {
  const cause = `This is not the store that backend ${backend} has had until now: it is empty, or it is another one.`;
  return new DeadheatError(
    'WRONG_STORE',
    `${cause} Give the backend its own store again, or give this store a new name.`,
  );
}

/** Ties a backend's name to one store for good, so that a mistyped URL can't pass for a backend that has lost its data. */
export function claimBackend({ catalog }: Cluster, kind: LogKind, name: string, storeId: string): Promise<void> {
  return catalog.update((edit) => {
    const known = catalog.get('backend', `${kind}/${name}`);
    if (!known) edit.set('backend', `${kind}/${name}`, { name, kind, storeId });
    else if (known.storeId !== storeId) throw wrongStore(name);
  });
}

/** The root store's id names the cluster. */
export function clusterIdOf({ catalog }: Cluster): string | undefined {
  return catalog.get('backend', 'state/default')?.storeId;
}
