import type { StoreOptions } from './driver.js';
import type { Store } from './store.js';
import { storeKind } from './url.js';

export type { StoreOptions };

/** Loads only the driver that the URL names: each library costs start-up time and memory. */
export async function openStore(url: string, options: StoreOptions): Promise<Store> {
  switch (storeKind(url)) {
    case 'embedded':
      return (await import('./embedded/embedded-store.js')).openEmbeddedStore(url, options);
    case 'postgres':
      return (await import('./postgres/postgres-store.js')).openPostgresStore(url, options);
    case 'etcd':
      return (await import('./etcd/etcd-store.js')).openEtcdStore(url, options);
  }
}
