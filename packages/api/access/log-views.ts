import { crc32 } from 'node:zlib';
import type { CatalogEntries } from '../../client/catalog-entries.js';
import { groupOfRosterKey } from '../../client/group-roster.js';
import { AT, Batch } from '../../protocol/batch.js';
import { BatchBuilder, pack } from '../../protocol/batch-builder.js';
import type { Frame, LogInfo, Page } from '../../protocol/generated/deadheat/v1/log.js';
import { covers, type Grant, isLimited, seesGroup } from '../../protocol/grant.js';
import { holds } from './views.js';

// What an issued token sees of logs that hold more than is its own. Offsets and links stay, so it follows them as ever.

type Sections = {
  [Section in keyof CatalogEntries]?: {
    /** Its entries are under the names that prefixes limit. */
    readonly named?: boolean;
    /** All of them by default. */
    readonly fields?: (keyof CatalogEntries[Section] & string)[];
  };
};

/** As much of the catalog as a client needs to find logs and instances. */
const SECTIONS: Sections = {
  queue: { named: true },
  deployment: { named: true, fields: ['name', 'kind', 'id', 'generation', 'shards', 'phase', 'paused'] },
  node: { fields: ['id', 'service', 'address', 'backend'] },
  instance: {},
  location: {},
  switch: {},
};

/** The key of a register's value, beside its entries. */
const VALUE_KEY = '';
const NOBODY = { writer: '', sequence: 0, pinned: false };

/** Gives what is shown of an entry, or undefined to leave it out. Null is a deletion. */
type EntryView = (key: string, value: Buffer | null) => string | Buffer | null | undefined;

export function logInfo(grant: Grant, info: LogInfo): LogInfo {
  return isLimited(grant) ? { ...info, holds: holds(grant, info.holds) } : info;
}

/** Each swap also tells the client its own grant, so that it can say why a name is missing. */
export function catalogPage(grant: Grant, page: Page): Page {
  const view: EntryView = (key, value) => {
    if (key === VALUE_KEY) return value;
    const slash = key.indexOf('/');
    const section = key.slice(0, slash) as keyof Sections;
    const shown = Object.hasOwn(SECTIONS, section) && SECTIONS[section];
    if (!shown || (shown.named && !covers(grant, key.slice(slash + 1)))) return undefined;
    return value && shown.fields ? JSON.stringify(JSON.parse(value.toString()), shown.fields) : value;
  };
  return sifted(page, view, { 'viewer/grant': JSON.stringify(grant) });
}

/** A shard's value is its last step, whose outbox may be for queues outside the prefixes. Blanking it spares a re-encoding. */
export function statePage(grant: Grant, page: Page): Page {
  const blanked = (frame: Frame): Frame => {
    if (frame.batch.length === 0) return frame;
    const batch = Batch.verified(Buffer.from(frame.batch));
    for (let index = 0; index < batch.count; index++)
      if (batch.keyStartAt(index) === batch.keyStartAt(index + 1)) batch.valueAt(index)?.fill(0);
    batch.bytes.writeUInt32LE(crc32(batch.bytes.subarray(AT.flags)), AT.checksum);
    return { ...frame, batch: batch.bytes };
  };
  return isLimited(grant) ? { ...page, frames: page.frames.map(blanked) } : page;
}

export function rosterPage(grant: Grant, page: Page): Page {
  return sifted(page, (key, value) =>
    key === VALUE_KEY || seesGroup(grant, groupOfRosterKey(key)) ? value : undefined,
  );
}

/** Writers go too: with one's name and next sequence, a stranger's swap would pass for its own. */
function sifted(page: Page, view: EntryView, added: Record<string, string> = {}): Page {
  const sift = (frame: Frame): Frame => {
    // The reader has named this frame's writer as itself.
    if (frame.batch.length === 0) return frame;
    const [batch, builder] = [Batch.verified(frame.batch), new BatchBuilder(false)];
    for (let index = 0; index < batch.count; index++) {
      const key = batch.keyAt(index) ?? VALUE_KEY;
      const value = view(key, batch.valueAt(index));
      if (value !== undefined) builder.add(pack(key, value, 0));
    }
    for (const [key, value] of Object.entries(added)) builder.add(pack(key, value, 0));
    return { ...frame, token: NOBODY, batch: builder.finish({ span: 1 }) };
  };
  return { ...page, frames: page.frames.map(sift) };
}
