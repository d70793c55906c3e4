import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeadheatError } from '../protocol/errors.js';
import type { TlsOptions } from '../runtime/tls-settings.js';

export const DEFAULT_DATA_FOLDER = '.deadheat';
const FILE = 'deadheat-cluster.json';

/** What `deadheat up` leaves in its data folder, for the next `up` and for commands that run beside it. */
export interface LocalClusterFile {
  readonly url: string;
  readonly token: string;
  /** The files that a client needs, if the cluster has TLS. */
  readonly tls?: TlsOptions;
  /** Of `up`. */
  readonly pid: number;
  readonly clusterId?: string;
  /** By node, so that clients find each where it was. */
  readonly ports: Readonly<Record<string, number>>;
}

export function clusterFilePath(folder: string): string {
  return join(folder, FILE);
}

export function writeClusterFile(folder: string, content: LocalClusterFile): void {
  // The file holds the token, which must not end up in a repository.
  if (!existsSync(join(folder, '.gitignore')))
    writeFileSync(join(folder, '.gitignore'), `.gitignore\n${FILE}\nstores/\n`);
  writeFileSync(join(folder, `${FILE}.new`), `${JSON.stringify(content, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(join(folder, `${FILE}.new`), clusterFilePath(folder));
}

/** Another user's file is ignored: it could lead this user's code and records anywhere. */
export function readClusterFile(folder: string): LocalClusterFile | undefined {
  try {
    const { uid } = statSync(clusterFilePath(folder));
    return uid === (process.getuid?.() ?? uid) ? JSON.parse(readFileSync(clusterFilePath(folder), 'utf8')) : undefined;
  } catch (error) {
    if (error instanceof SyntaxError)
      throw new DeadheatError('CORRUPT', `${clusterFilePath(folder)} is not JSON. Delete it.`);
    return undefined;
  }
}

/** Looks in a folder and in those directly inside it. */
export function findClusterFile(beside: string): LocalClusterFile | undefined {
  const inside = readdirSync(beside, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  const found = ['.', ...inside.map(({ name }) => name)].flatMap((name) => {
    const file = readClusterFile(join(beside, name));
    return file ? [{ name, file }] : [];
  });
  const running = found.filter(({ file }) => isRunning(file.pid));
  if (running.length <= 1) return (running[0] ?? found[0])?.file;
  const names = running.map(({ name }) => name).join(' and ');
  throw new DeadheatError(
    'INVALID_ARGUMENT',
    `Clusters run from both ${names}. Set DEADHEAT_DATA to one of those folders.`,
  );
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
