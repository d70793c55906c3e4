import { randomBytes } from 'node:crypto';
import { chownSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { findProgram, isRoot, run } from './programs.js';
import { freePort, removeFolder, tempFolder } from './scratch.js';
import { ServerProcess, type StoreServer } from './server-process.js';

export interface PostgresOptions {
  /** Server settings, such as `{ synchronous_commit: 'off' }`. */
  settings?: Record<string, string>;
}

export async function startPostgres({ settings }: PostgresOptions = {}): Promise<StoreServer> {
  const initdb = await findProgram('initdb');
  if (!initdb) throw new Error('PostgreSQL is not installed.');
  const folder = tempFolder();
  const data = join(folder, 'data');
  const owner = await serverAccount();
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const options = { ...owner, cwd: folder };
  await run(initdb, ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'], options);

  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', max_connections: 400, ...settings };
  const server = new ServerProcess({
    program: join(dirname(realpathSync(initdb)), 'postgres'),
    args: ['-D', data, ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])],
    options,
    logFile: join(folder, 'log'),
    // Unlike SIGKILL this takes the backends along. The next start still has to recover from the log.
    crashSignal: 'SIGQUIT',
    probe: () => sql(url, 'select'),
  });
  await server.start();
  return {
    url,
    freshUrl: () => freshDatabase(url),
    kill: () => server.kill(),
    restart: () => server.kill().then(() => server.start()),
    stop: () => server.kill().then(() => removeFolder(folder)),
  };
}

export async function freshDatabase(serverUrl: string): Promise<string> {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await sql(serverUrl, `create database ${name}`);
  return new URL(`/${name}`, serverUrl).href;
}

/** Runs one query on a connection of its own, and gives its rows. */
export async function sql(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** PostgreSQL refuses to run as root. */
export async function serverAccount(): Promise<{ uid: number; gid: number } | undefined> {
  if (!isRoot) return undefined;
  const id = async (flag: string) => {
    const { stdout } = await run('id', [flag, 'postgres']).catch(() => run('id', [flag, 'nobody']));
    return Number(stdout);
  };
  return { uid: await id('-u'), gid: await id('-g') };
}
