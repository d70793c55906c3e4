import { Batch } from '../protocol/batch.js';
import { hasCode } from '../protocol/errors.js';
import type { LogRef, Page } from '../protocol/generated/deadheat/v1/log.js';
import { byRow, KeyOutline } from './key-outline.js';
import type { Logs } from './logs.js';

/** What an entry takes in memory beside its key and value. */
const ENTRY_OVERHEAD_BYTES = 100;

/** Logs in which the last record of a key counts: a queue's partitions, or a handler's registers. */
export interface KeyedLogs<Value> {
  readonly logs: readonly LogRef[];
  /** The row that a record's key belongs to, or undefined if it is not wanted. A row lies in one log. */
  rowOf(key: string, part: number): string | undefined;
  /** Must share no memory with the batch. */
  valueAt(batch: Batch, index: number): Value;
}

export interface Row<Value> {
  readonly name: string;
  /** Which of the logs has it. */
  readonly part: number;
  readonly entries: [key: string, value: Value][];
  bytes: number;
}

export interface Scanned<Value> {
  /** In the order of their names. */
  readonly rows: Row<Value>[];
  /** Where to go on from, if there may be more. */
  readonly next: string | undefined;
}

export interface ScanBounds {
  /** The least name that is wanted. */
  readonly from: string;
  /** Only names before it are wanted. */
  readonly below?: string;
  readonly rowsMax: number;
  /** The first row is given whatever its size. */
  readonly bytesMax: number;
}

export const UNBOUNDED: ScanBounds = { from: '', rowsMax: Infinity, bytesMax: Infinity };

interface Entry<Value> {
  readonly key: string;
  readonly part: number;
  readonly row: string;
  readonly value: Value;
  readonly bytes: number;
}

/** The first rows within the bounds, in one pass. Its memory follows the bounds, and not the logs' size. */
export async function scanRows<Value>(
  logs: Logs,
  source: KeyedLogs<Value>,
  bounds: ScanBounds,
): Promise<Scanned<Value>> {
  const scan = new Scan(source, bounds);
  for (const part of source.logs.keys()) await scan.read(logs, part);
  return scan.result();
}

/** How many of the first rows fit. */
export function countFitting(rows: readonly Row<unknown>[], { rowsMax, bytesMax }: Omit<ScanBounds, 'from'>): number {
  let bytes = 0;
  const over = rows.findIndex((row, index) => {
    bytes += row.bytes;
    return index >= rowsMax || (index > 0 && bytes > bytesMax);
  });
  return over < 0 ? rows.length : over;
}

/** Holds all that it has read of the rows from `bounds.from` up to `below`, and lowers that whenever it holds too much. */
class Scan<Value> {
  private readonly parts: Map<string, Entry<Value>>[];
  private below: string | undefined;
  /** What it may take in before it trims again. */
  private room: { entries: number; bytes: number };

  constructor(
    private readonly source: KeyedLogs<Value>,
    private readonly bounds: ScanBounds,
  ) {
    this.parts = source.logs.map(() => new Map());
    this.below = bounds.below;
    this.room = { entries: 2 * bounds.rowsMax, bytes: 1.25 * bounds.bytesMax };
  }

  /** What it then has of this log is a state that really existed. */
  read(logs: Logs, part: number): Promise<void> {
    const take = (batch: Batch): void => {
      this.fold(batch, part);
      if (this.room.entries < 0 || this.room.bytes < 0) this.trim();
    };
    return readWhole(logs, this.source.logs[part]!, take, () => this.parts[part]!.clear());
  }

  result(): Scanned<Value> {
    const rows = this.rows();
    const [dropped] = rows.splice(countFitting(rows, this.bounds));
    return { rows, next: dropped?.name ?? this.below };
  }

  private trim(): void {
    const { rows, next: below } = this.result();
    this.below = below;
    if (below !== undefined)
      for (const entries of this.parts)
        for (const { key, row } of entries.values()) if (row >= below) entries.delete(key);
    const size = this.parts.reduce((sum, entries) => sum + entries.size, 0);
    const bytes = Math.max(this.bounds.bytesMax / 2, rows[0]?.bytes ?? 0);
    this.room = { entries: Math.max(this.bounds.rowsMax, size), bytes };
  }

  private fold(batch: Batch, part: number): void {
    const { source, below, room } = this;
    const { from } = this.bounds;
    const entries = this.parts[part]!;
    const keys = batch.keys(0, batch.count);
    for (let index = 0; index < keys.length; index++) {
      const shared = keys[index]!;
      const row = shared === null ? undefined : source.rowOf(shared, part);
      if (row === undefined || row < from || (below !== undefined && row >= below)) continue;
      if (batch.isNull(index)) {
        entries.delete(shared);
        continue;
      }
      // Decoded on its own, the key doesn't keep its neighbours' text in memory.
      const key = batch.keyAt(index)!;
      const bytes = bytesAt(batch, index);
      const replaced = entries.get(key);
      entries.set(key, { key, part, row: source.rowOf(key, part)!, value: source.valueAt(batch, index), bytes });
      room.bytes -= bytes - (replaced?.bytes ?? 0);
      if (!replaced) room.entries--;
    }
  }

  private rows(): Row<Value>[] {
    const all: Entry<Value>[] = [];
    for (const entries of this.parts) for (const entry of entries.values()) all.push(entry);
    const rows: Row<Value>[] = [];
    for (const { key, part, row: name, value, bytes } of all.sort(byRow)) {
      const row = rows[rows.length - 1];
      if (row?.name !== name) {
        rows.push({ name, part, entries: [[key, value]], bytes });
      } else {
        row.entries.push([key, value]);
        row.bytes += bytes;
      }
    }
    return rows;
  }
}

/** One pass that keeps only a sample. With it, a scan knows where to stop, and takes in nothing that it must drop again. */
export async function outlineOf(logs: Logs, source: KeyedLogs<unknown>): Promise<KeyOutline> {
  const outline = new KeyOutline();
  for (const [part, log] of source.logs.entries()) {
    await readWhole(logs, log, (batch) => {
      for (const [index, shared] of batch.keys(0, batch.count).entries()) {
        if (shared === null || !outline.wants(shared)) continue;
        const key = batch.keyAt(index)!;
        const row = batch.isNull(index) ? undefined : source.rowOf(key, part);
        if (row === undefined) outline.delete(key);
        else outline.set(key, row, bytesAt(batch, index));
      }
    });
  }
  return outline;
}

function bytesAt(batch: Batch, index: number): number {
  return batch.bytesBetween(index, index + 1) + ENTRY_OVERHEAD_BYTES;
}

/** Starts again, after `forget`, if the cleaner overtakes it. */
async function readWhole(logs: Logs, log: LogRef, take: (batch: Batch) => void, forget?: () => void): Promise<void> {
  try {
    let ahead: Promise<Page> | undefined = logs.read(log, undefined);
    for (let end: number | undefined; ahead; ) {
      const page: Page = await ahead;
      end = Math.max(end ?? page.end, page.wholeFrom);
      ahead = page.next!.offset < end ? logs.read(log, page.next) : undefined;
      ahead?.catch(() => {});
      for (const frame of page.frames) take(Batch.verified(frame.batch));
    }
  } catch (error) {
    if (!hasCode(error, 'RESYNC', 'RECORDS_EXPIRED')) throw error;
    forget?.();
    await readWhole(logs, log, take, forget);
  }
}
