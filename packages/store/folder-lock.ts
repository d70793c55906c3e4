import { createHash, randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readdir, realpath, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DeadheatError } from '../protocol/errors.js';

type Unlock = () => Promise<void>;

const CLAIM_NAME = /^\.lock-[\da-f]{12}$/;
/** A socket's whole path must fit 103 bytes on macOS, and a longer one is cut short without an error. */
const SOCKET_FOLDER_BYTES_MAX = 80;
const ATTEMPTS = 5;

/**
 * Makes the folder if need be, for its owner alone, and locks it. Rejects with DATA_IN_USE if it is locked already.
 *
 * The lock is a listening socket, which the kernel closes however the process ends. Unlike a file with a process id,
 * it also tells the truth after a reboot and between containers that share a volume.
 */
export async function lockFolder(folder: string): Promise<Unlock> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const path = await realpath(folder);
  const claim = process.platform === 'win32' ? claimByPipe : claimBySocket;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const unlock = await claim(path);
    if (unlock) return unlock;
    // Claims made at the same instant all withdraw, so each tries again at a time of its own.
    await sleep(randomInt(20 * attempt));
  }
  throw new DeadheatError(
    'DATA_IN_USE',
    `The folder ${folder} is in use by another Deadheat process. Stop that process, or choose another folder.`,
  );
}

/** Listens first and looks for rivals second, so of any two claims at least one sees the other. */
function claimBySocket(folder: string): Promise<Unlock | undefined> {
  return withShortPath(folder, async (shortPath) => {
    const ownName = `.lock-${randomBytes(6).toString('hex')}`;
    const server = await listen(join(shortPath, ownName));
    const unlock = async (): Promise<void> => {
      server.close();
      await rm(join(folder, ownName), { force: true });
    };
    const names = (await readdir(folder)).filter((name) => CLAIM_NAME.test(name));
    const rivals = names.filter((name) => name !== ownName);
    const alive = await Promise.all(rivals.map((name) => isListening(join(shortPath, name))));
    // A rival that looked between our bind and our listen took this claim for a dead one, and removed it.
    if (alive.includes(true) || !names.includes(ownName)) {
      await unlock();
      return undefined;
    }
    await Promise.all(rivals.map((name) => rm(join(folder, name), { force: true })));
    return unlock;
  });
}

/** Windows has no socket files, but gives a pipe's name to one process at a time. */
async function claimByPipe(folder: string): Promise<Unlock | undefined> {
  try {
    const server = await listen(`\\\\.\\pipe\\deadheat-${createHash('sha256').update(folder).digest('hex')}`);
    return async () => void server.close();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return undefined;
    throw error;
  }
}

async function withShortPath<T>(folder: string, use: (shortPath: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(folder) <= SOCKET_FOLDER_BYTES_MAX) return use(folder);
  const link = join(tmpdir(), `deadheat-${randomBytes(6).toString('hex')}`);
  await symlink(folder, link);
  try {
    return await use(link);
  } finally {
    await rm(link, { force: true });
  }
}

async function listen(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(path).unref(), 'listening');
  return server;
}

/** The kernel answers for a frozen owner too. Any doubt counts as an owner. */
async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code !== 'ECONNREFUSED' && code !== 'ENOENT';
  } finally {
    socket.destroy();
  }
}
