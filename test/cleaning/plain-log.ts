import type { Policy } from '../../packages/protocol/generated/deadheat/v1/log.js';

/** A record's bytes are its share of a batch's, and those fractions don't always add up again. */
const ROUNDING = 1e-6;

export interface PlainRecord {
  key: string | null;
  value: string | null;
  timestamp: number;
}

interface Kept extends PlainRecord {
  offset: number;
  segment: number;
  appendedAt: number;
  /** Of a tombstone: when a compaction first found it, and how far that one went. */
  found?: { at: number; below: number };
}

/** What a log should hold, as one array. */
export class PlainLog {
  records: Kept[] = [];
  end = 0;
  compactedTo = 0;
  active = { start: 0, bytes: 0, openedAt: 0 };
  readonly holds = new Map<string, number>();

  constructor(public policy: Policy) {}

  append(records: readonly PlainRecord[], batchBytes: number, now: number) {
    const { segmentRecords, segmentBytes, segmentAgeMs } = this.policy;
    const { start, bytes, openedAt } = this.active;
    const count = this.end - start;
    if (count === 0 || count >= segmentRecords || bytes + batchBytes > segmentBytes || now - openedAt >= segmentAgeMs) {
      this.closeSegment(now);
    }
    let inActive = 0;
    for (const record of records) {
      this.records.push({ ...record, offset: this.end++, segment: this.active.start, appendedAt: now });
      inActive++;
      if (this.end - this.active.start === segmentRecords) {
        this.closeSegment(now);
        inActive = 0;
      }
    }
    this.active.bytes += Math.floor((batchBytes * inActive) / records.length);
  }

  /** The model knows no encoding, so it is told what each record takes up. */
  clean(now: number, bytesAt: (offset: number) => number) {
    const { compact, retentionMs, segmentAgeMs, maxLagMs } = this.policy;
    const ageMs = Math.min(segmentAgeMs, (compact && maxLagMs) || Infinity);
    if ((compact || retentionMs !== undefined) && now - this.active.openedAt >= ageMs) this.closeSegment(now);
    const limit = Math.min(this.active.start, ...this.holds.values());
    this.dropSegments(now, limit, bytesAt);
    if (compact) this.compact(now, limit);
  }

  private closeSegment(now: number) {
    this.active = { start: this.end, bytes: 0, openedAt: now };
  }

  private dropSegments(now: number, limit: number, bytesAt: (offset: number) => number) {
    const { retentionMs = Infinity, retentionBytes = Infinity } = this.policy;
    while (this.records.length > 0) {
      const oldest = this.records.filter(({ segment }) => segment === this.records[0]!.segment);
      const rest = this.records.slice(oldest.length);
      const tooOld = oldest.every(({ timestamp }) => timestamp < now - retentionMs);
      const spare = rest.reduce((bytes, { offset }) => bytes + bytesAt(offset), 0) + ROUNDING >= retentionBytes;
      const followedAt = rest[0]?.segment ?? this.active.start;
      if (oldest[0]!.segment >= this.active.start || followedAt > limit || !(tooOld || spare)) return;
      this.records = rest;
    }
  }

  private compact(now: number, limit: number) {
    const { minLagMs, tombstoneRetentionMs } = this.policy;
    const unripe = this.records.find(
      ({ appendedAt, offset }) => offset >= this.compactedTo && appendedAt + minLagMs > now,
    );
    const below = Math.min(limit, unripe?.offset ?? Infinity);
    const reached = this.records.filter(({ offset }) => offset < below);
    const superseded = ({ key, offset }: Kept) =>
      key !== null && reached.some((later) => later.key === key && later.offset > offset);
    const expired = ({ found }: Kept) => found && found.at + tombstoneRetentionMs <= now && found.below <= limit;
    this.records = this.records.filter((record) => !superseded(record) && !expired(record));
    for (const record of reached) if (record.key !== null && record.value === null) record.found ??= { at: now, below };
    this.compactedTo = Math.max(this.compactedTo, below);
  }
}
