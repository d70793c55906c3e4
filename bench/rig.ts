import { fileURLToPath } from 'node:url';
import { connect } from 'deadheat';
import type { ClusterWish } from '../packages/cli/local/layout.js';
import type { StoreKind } from '../packages/store/url.js';
import { startCluster, type TestCluster } from '../test/support/cluster.js';
import { startEtcd, startPostgres } from '../test/support/servers.js';

export const JOB = fileURLToPath(new URL('./job.ts', import.meta.url));
export const SINK_JOB = fileURLToPath(new URL('./sink-job.ts', import.meta.url));

interface Urls {
  storeUrl: string;
  databaseUrl: string;
}

export interface Rig extends TestCluster, Urls {}

/** A fresh store, and a database for sinks if one is wanted, for one measurement. */
export async function withStore<T>(store: StoreKind, database: boolean, measure: (urls: Urls) => Promise<T>) {
  // Commit times show a sink's gaps. Vacuum looks in every 5 s and not every minute, as the runs are short.
  const settings = { track_commit_timestamp: 'on', autovacuum_naptime: '5s' };
  const postgres = store === 'postgres' || database ? await startPostgres({ settings }) : undefined;
  const etcd = store === 'etcd' ? await startEtcd() : undefined;
  try {
    const storeUrl = store === 'embedded' ? 'embedded' : await (etcd ?? postgres)!.freshUrl();
    return await measure({ storeUrl, databaseUrl: database ? await postgres!.freshUrl() : '' });
  } finally {
    await Promise.all([postgres?.stop(), etcd?.stop()]);
  }
}

/** A fresh cluster on a fresh store. */
export function withCluster<T>(
  store: StoreKind,
  wish: Partial<ClusterWish> & { database?: boolean },
  measure: (rig: Rig) => Promise<T>,
) {
  return withStore(store, wish.database ?? false, async ({ storeUrl, databaseUrl }) => {
    const cluster = await startCluster({
      ...wish,
      stores: { default: storeUrl, ...wish.stores },
      databases: databaseUrl ? { default: databaseUrl } : {},
    });
    // The built client, as users have it: tsx adds work to every closure of the source.
    const client = await connect(cluster.local);
    return measure({ ...cluster, client, storeUrl, databaseUrl }).finally(() => client.close().then(cluster.stop));
  });
}
