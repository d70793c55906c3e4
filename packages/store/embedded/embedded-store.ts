import { constants } from 'node:os';
import { join } from 'node:path';
import { DeadheatError } from '../../protocol/errors.js';
import { prefixEnd, READ_BLOBS_MAX, type StoreOptions, storeFull, storeUnavailable, takeWithin } from '../driver.js';
import { lockFolder } from '../folder-lock.js';
import type { BlobQuery, CellSnapshot, Commit, ListedCell, Store, StoredBlob } from '../store.js';
import { type Databases, MappedFile } from './mapped-file.js';

const NUMBER_BYTES = 8;
/** lmdb reports a write that only partly fitted as EIO. */
const NO_ROOM_NAMES = ['ENOSPC', 'EDQUOT', 'EFBIG', 'EIO'] as const;
/** lmdb gives an error's number, and Node its name. */
const NO_ROOM = new Set<unknown>(NO_ROOM_NAMES.flatMap((name) => [name, constants.errno[name]]));

export async function openEmbeddedStore(url: string, { namespace }: StoreOptions): Promise<Store> {
  const folder = join(url.slice('embedded:'.length), namespace);
  let unlock: (() => Promise<void>) | undefined;
  try {
    // lmdb would let a second process in, and neither would hear of the other's commits.
    unlock = await lockFolder(folder);
    return new EmbeddedStore(url, folder, unlock);
  } catch (error) {
    await unlock?.();
    throw await explain(url, error);
  }
}

class EmbeddedStore implements Store {
  private readonly file: MappedFile;
  /** By cell id. Reads don't see a write until it is synced, so the next one to that cell waits for it. */
  private readonly unsynced = new Map<string, Promise<unknown>>();
  private closed = false;

  constructor(
    private readonly url: string,
    folder: string,
    private readonly unlock: () => Promise<void>,
  ) {
    this.file = new MappedFile(folder, () => Promise.allSettled(this.unsynced.values()));
  }

  commit(cell: string, expectedVersion: number, { version, head, puts, deletes }: Commit): Promise<boolean> {
    this.file.touched(bytesOf(puts));
    return this.writeIfAt(cell, expectedVersion, ({ heads, blobs }) => {
      // A batch keeps what came before a throw. Only a long key can cause one, and the first key is the longest.
      for (const { after, through } of deletes) {
        const keys = [...blobs.getKeys({ start: blobKey(cell, after + 1), end: blobKey(cell, through + 1) })];
        for (const key of keys) void blobs.remove(key);
      }
      for (const { number, bytes } of puts) void blobs.put(blobKey(cell, number), bytes);
      void heads.put(Buffer.from(cell), Buffer.concat([encodeNumber(version), head]));
    });
  }

  read(cell: string, query?: BlobQuery): Promise<CellSnapshot | undefined> {
    return this.using(({ root, heads, blobs }) => {
      const transaction = root.useReadTransaction();
      try {
        const stored = heads.get(Buffer.from(cell), { transaction });
        if (!stored) return undefined;
        if (!query) return { ...decodeHead(stored), blobs: [] };
        const range = { start: blobKey(cell, query.after + 1), end: blobKey(cell, Infinity), limit: READ_BLOBS_MAX };
        const entries = takeWithin(query, blobs.getRange({ ...range, transaction }), ({ value }) => value.length);
        const found = entries.map(({ key, value }) => ({ number: key.readDoubleBE(cell.length + 1), bytes: value }));
        this.file.touched(bytesOf(found));
        return { ...decodeHead(stored), blobs: found };
      } finally {
        transaction.done();
      }
    });
  }

  list(prefix: string, after: string, limit: number): Promise<ListedCell[]> {
    return this.using(({ heads }) => {
      const start = Buffer.from(after < prefix ? prefix : `${after}\0`);
      const entries = heads.getRange({ start, end: Buffer.from(prefixEnd(prefix)), limit });
      return Array.from(entries, ({ key, value }) => ({ cell: key.toString(), ...decodeHead(value) }));
    });
  }

  async remove(cell: string, expectedVersion: number): Promise<void> {
    await this.writeIfAt(cell, expectedVersion, ({ heads }) => void heads.remove(Buffer.from(cell)));
  }

  watch(): void {
    // The folder's lock keeps other processes out, so there is never anything to tell.
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.file.close();
    await this.unlock();
  }

  /**
   * The folder's lock makes this process the only writer, so it can check the version itself. Checking inside lmdb's
   * transaction would cost every commit a round trip between threads.
   */
  private async writeIfAt(cell: string, expectedVersion: number, write: (to: Databases) => void): Promise<boolean> {
    for (let busy = this.busyFor(cell); busy; busy = this.busyFor(cell)) await busy.catch(() => {});
    return this.using(async (databases) => {
      const version = databases.heads.getBinaryFast(Buffer.from(cell))?.readDoubleBE(0) ?? 0;
      if (version !== expectedVersion) return false;
      const synced = databases.root.batch(() => write(databases)).finally(() => this.unsynced.delete(cell));
      this.unsynced.set(cell, synced);
      await synced;
      return true;
    });
  }

  private busyFor(cell: string): Promise<unknown> | undefined {
    return this.file.closing ?? this.unsynced.get(cell);
  }

  /** Calls at once, unless the file is being closed. */
  private async using<T>(call: (databases: Databases) => T | Promise<T>): Promise<T> {
    try {
      while (this.file.closing) await this.file.closing;
      if (this.closed) throw new Error('It has been closed');
      return await call(this.file.databases);
    } catch (error) {
      throw await explain(this.url, error);
    }
  }
}

function bytesOf(blobs: readonly StoredBlob[]): number {
  return blobs.reduce((sum, { bytes }) => sum + bytes.length, 0);
}

/** Big-endian doubles that aren't negative sort as their bytes do, and hold every safe integer. */
function encodeNumber(number: number): Buffer {
  const bytes = Buffer.allocUnsafe(NUMBER_BYTES);
  bytes.writeDoubleBE(number);
  return bytes;
}

function blobKey(cell: string, number: number): Buffer {
  return Buffer.concat([Buffer.from(`${cell}\0`), encodeNumber(number)]);
}

function decodeHead(stored: Buffer): { version: number; head: Buffer } {
  return { version: stored.readDoubleBE(0), head: stored.subarray(NUMBER_BYTES) };
}

async function explain(url: string, error: unknown): Promise<DeadheatError> {
  if (error instanceof DeadheatError) return error;
  // A failed commit keeps its reason in a second promise, which ends the process unless it is caught.
  const { commitError } = error as { commitError?: Promise<never> };
  const cause = (await commitError?.catch((reason: unknown) => reason)) ?? error;
  return NO_ROOM.has((cause as { code?: unknown }).code)
    ? storeFull(url, cause, 'Free some space, and writes will resume. If the disk has space, check it for faults.')
    : storeUnavailable(url, cause, 'Check that the path is a folder that this user can write to.');
}
