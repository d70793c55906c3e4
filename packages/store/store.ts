/** Bytes under a number that is unique in their cell: a safe integer above 0. */
export interface StoredBlob {
  readonly number: number;
  readonly bytes: Buffer;
}

/** The blobs with `after < number <= through`. */
export interface BlobRange {
  readonly after: number;
  readonly through: number;
}

/** At most 1,540,000 bytes and 16 puts and deletes in all, which fits one etcd transaction. */
export interface Commit {
  /** A safe integer above the expected version. The caller picks it. */
  readonly version: number;
  readonly head: Buffer;
  /** Each replaces any blob of its number, and lies outside `deletes`. */
  readonly puts: readonly StoredBlob[];
  /** Ranges that don't overlap. */
  readonly deletes: readonly BlobRange[];
}

export interface BlobQuery {
  readonly after: number;
  /** A read stops once it has this many bytes. It may stop sooner, but never before the first blob. */
  readonly bytesMax: number;
}

export interface CellSnapshot {
  readonly version: number;
  readonly head: Buffer;
  /** In order, with none left out between the first and the last. */
  readonly blobs: readonly StoredBlob[];
}

export interface ListedCell {
  readonly cell: string;
  readonly version: number;
  readonly head: Buffer;
}

export interface ChangeListener {
  /** A hint that another process may have committed. It can be late, repeated or lost. */
  changed(cell: string, version: number): void;
  /** Hints were lost for a while, so any cell may have changed. */
  resumed(): void;
}

/**
 * Cells: a small versioned head and numbered blobs, under an id of at most 200 characters from `A-Za-z0-9_./-`.
 *
 * A call that can't reach the store rejects within seconds, with STORE_UNAVAILABLE or STORE_FULL, and is never retried
 * by the driver. A commit that rejects may have happened, or may happen yet. Later calls reconnect by themselves.
 */
export interface Store {
  /**
   * All or nothing, and synced before it is visible or resolves. Gives false, having changed nothing, if the cell is not
   * at `expectedVersion` (0 for a cell that doesn't exist). A caller frozen at any instant holds no lock.
   */
  commit(cell: string, expectedVersion: number, commit: Commit): Promise<boolean>;
  /** Linearizable, with the head and the blobs from one snapshot. Without a query it reads no blobs. */
  read(cell: string, query?: BlobQuery): Promise<CellSnapshot | undefined>;
  /** Up to `limit` cells that start with `prefix` and sort after `after`, in byte order. */
  list(prefix: string, after: string, limit: number): Promise<ListedCell[]>;
  /** Forgets a cell that has no blobs, if it is at `expectedVersion`. */
  remove(cell: string, expectedVersion: number): Promise<void>;
  /** Called once. */
  watch(listener: ChangeListener): void;
  close(): Promise<void>;
}
