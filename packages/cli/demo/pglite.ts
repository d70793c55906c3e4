import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { LOOPBACK } from '../../runtime/address.js';
import { packageFile } from '../../runtime/package-files.js';
import { choosePorts } from '../local/ports.js';

export interface ThrowawayDatabase {
  readonly url: string;
  readonly listening: Promise<unknown>;
  stop(): Promise<unknown>;
}

/** PGlite asks for no password, so it listens inside a folder that only this user can enter, wherever the system allows. */
export async function startPglite(privateFolder: string): Promise<ThrowawayDatabase> {
  const port = process.platform === 'win32' ? (await choosePorts(['port'], {}, {})).port : undefined;
  const workerData = port ? { host: LOOPBACK, port } : { path: join(privateFolder, '.s.PGSQL.5432') };
  const thread = new Worker(packageFile('dist/packages/cli/demo/pglite-main.js'), { workerData });
  const host = port ? `${LOOPBACK}:${port}` : `${encodeURIComponent(privateFolder)}:5432`;
  return {
    url: `postgres://postgres@${host}/postgres?sslmode=disable`,
    listening: once(thread, 'message'),
    stop: () => thread.terminate(),
  };
}
