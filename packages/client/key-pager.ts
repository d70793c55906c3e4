import { DeadheatError } from '../protocol/errors.js';
import { Lifetime, sleep } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';
import type { KeyOutline } from './key-outline.js';
import { countFitting, type KeyedLogs, outlineOf, type Row, type Scanned, scanRows } from './key-scan.js';
import type { Logs } from './logs.js';

const DEFAULT_LIMIT = 100;
const PAGE_BYTES_MAX = 4 * 1_048_576;
const READ_AHEAD = { rowsMax: Infinity, bytesMax: 48 * 1_048_576 };
const READ_AHEADS_MAX = 4;
const READ_AHEAD_KEPT_MS = 30_000;

export interface PageOptions {
  /** Only the keys that begin with it. */
  prefix?: string;
  /** From the page before. */
  cursor?: string;
  /** 100 by default, and 10,000 at most. A page also stops at about 4 MiB. */
  limit?: number;
}

export interface KeyPage<Entry> {
  /** In the order of their keys. */
  readonly entries: Entry[];
  /** For the next page. Absent from the last. */
  readonly cursor?: string;
}

interface ReadAhead<Value> extends Scanned<Value> {
  readonly outline?: KeyOutline;
}

/**
 * Gives rows page by page. A log has no index, so each look is a pass over all of it; a caller that asks for a second page
 * gets many more read ahead. A cursor also works without them, in any process.
 */
export class KeyPager<Value> {
  private readonly readAheads = new Map<string, ReadAhead<Value> & { readonly kept: Lifetime }>();

  constructor(private readonly logs: Logs) {}

  async page(source: KeyedLogs<Value>, options: PageOptions): Promise<KeyPage<Row<Value>>> {
    const { prefix = '', cursor, limit = DEFAULT_LIMIT } = options;
    if (!Number.isInteger(limit) || limit < 1 || limit > LIMITS.pageRecords)
      throw new DeadheatError('INVALID_ARGUMENT', `The limit must be a whole number from 1 to ${LIMITS.pageRecords}.`);
    const bounds = { rowsMax: limit, bytesMax: PAGE_BYTES_MAX };
    const slotOf = (one: string): string => `${one} ${source.logs[0]!.id} ${prefix}`;
    const { rows, next, outline }: ReadAhead<Value> =
      cursor === undefined
        ? await scanRows(this.logs, source, { ...bounds, from: '' })
        : await this.readOn(source, nameIn(cursor), this.take(slotOf(cursor)));

    const entries = rows.splice(0, countFitting(rows, bounds));
    const from = rows[0]?.name ?? next;
    if (from === undefined) return { entries };
    // The random part keeps one listing from being given what was read for an earlier one.
    const nextCursor = Buffer.from(JSON.stringify([from, this.logs.world.randomId()])).toString('base64url');
    if (outline) this.keep(slotOf(nextCursor), { rows, next, outline });
    return { entries, cursor: nextCursor };
  }

  private async readOn(source: KeyedLogs<Value>, from: string, kept?: ReadAhead<Value>): Promise<ReadAhead<Value>> {
    if (kept?.rows.length) return kept;
    const outline = kept?.outline ?? (await outlineOf(this.logs, source));
    const below = outline.rowAfter(from, READ_AHEAD.bytesMax);
    return { ...(await scanRows(this.logs, source, { ...READ_AHEAD, from, below })), outline };
  }

  private take(slot: string): ReadAhead<Value> | undefined {
    const readAhead = this.readAheads.get(slot);
    this.readAheads.delete(slot);
    readAhead?.kept.end();
    return readAhead;
  }

  private keep(slot: string, scanned: ReadAhead<Value>): void {
    const kept = new Lifetime(this.logs.lifetime);
    this.readAheads.set(slot, { ...scanned, kept });
    void sleep(this.logs.world, READ_AHEAD_KEPT_MS, kept).then(() => this.take(slot));
    if (this.readAheads.size > READ_AHEADS_MAX) this.take(this.readAheads.keys().next().value!);
  }
}

function nameIn(cursor: string): string {
  try {
    const [name] = JSON.parse(Buffer.from(cursor, 'base64url').toString()) as unknown[];
    if (typeof name === 'string') return name;
  } catch {
    // Refused below, like any other text that is no cursor.
  }
  throw new DeadheatError('INVALID_ARGUMENT', 'This is not a cursor. Pass one from an earlier page, unchanged.');
}
