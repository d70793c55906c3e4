import { type Database, open, type RootDatabase } from 'lmdb';

const RAW_BYTES = { encoding: 'binary', keyEncoding: 'binary' } as const;
/** The file is let go only by a process this large, and once so much more of it has been touched. */
const RESIDENT_BYTES_MAX = 256 * 1_048_576;
const TOUCHED_BYTES_MAX = 64 * 1_048_576;

export interface Databases {
  readonly root: RootDatabase;
  /** Cell id → version, then head. */
  readonly heads: Database<Buffer, Buffer>;
  /** Cell id, a zero byte, blob number → bytes. */
  readonly blobs: Database<Buffer, Buffer>;
}

/**
 * lmdb's file. Every page of it that has been read counts as the process's memory until the file is closed, so one pass
 * over a long queue would make the process look as large as the queue.
 */
export class MappedFile {
  /** Nothing may use the databases until it resolves. */
  closing: Promise<void> | undefined;
  private opened: Databases | undefined;
  private touchedBytes = 0;

  constructor(
    private readonly folder: string,
    /** Resolves when the writes that have begun are over. */
    private readonly settled: () => Promise<unknown>,
  ) {
    this.opened = openDatabases(folder);
  }

  get databases(): Databases {
    this.opened ??= openDatabases(this.folder);
    return this.opened;
  }

  touched(bytes: number): void {
    this.touchedBytes += bytes;
    if (this.touchedBytes < TOUCHED_BYTES_MAX) return;
    this.touchedBytes = 0;
    if (process.memoryUsage.rss() > RESIDENT_BYTES_MAX) this.close().catch(() => {});
  }

  /** The next use opens it again. */
  close(): Promise<void> {
    this.closing ??= this.settled()
      .then(() => this.opened?.root.close())
      .finally(() => {
        [this.opened, this.closing] = [undefined, undefined];
      });
    return this.closing;
  }
}

function openDatabases(folder: string): Databases {
  const root = open({
    path: folder,
    noSubdir: false,
    // Otherwise readers see a commit before it is synced.
    overlappingSync: false,
    // Otherwise a failed commit also rejects a promise that nobody can catch.
    eventTurnBatching: false,
  });
  return { root, heads: root.openDB('heads', RAW_BYTES), blobs: root.openDB('blobs', RAW_BYTES) };
}
