import type { StoreKind } from '../../packages/store/url.js';
import { freshPrefix } from './etcd-server.js';
import { freshDatabase } from './postgres-server.js';
import { tempFolder } from './scratch.js';

export const STORE_KINDS = ['embedded', 'postgres', 'etcd'] as const;

/** The global set-up leaves the shared servers' URLs in these environment variables. */
export const SERVER_VARIABLES = { postgres: 'TEST_POSTGRES_URL', etcd: 'TEST_ETCD_URL' } as const;

export function hasServer(kind: StoreKind): boolean {
  return kind === 'embedded' || Boolean(process.env[SERVER_VARIABLES[kind]]);
}

/** An empty store. Its server is shared with other tests: one that kills a server starts its own. */
export async function freshStoreUrl(kind: StoreKind): Promise<string> {
  if (kind === 'embedded') return `embedded:${tempFolder()}`;
  const serverUrl = process.env[SERVER_VARIABLES[kind]];
  if (!serverUrl) throw new Error(`There is no shared ${kind} server. Guard the test with hasServer('${kind}').`);
  return kind === 'postgres' ? freshDatabase(serverUrl) : freshPrefix(serverUrl);
}
