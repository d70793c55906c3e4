import { DAY_MS, MINUTE_MS } from './duration.js';
import type { Policy } from './generated/deadheat/v1/log.js';

const MIB = 1_048_576;

export const KEEP_FOR_EVER: Policy = {
  compact: false,
  segmentRecords: 100_000,
  segmentBytes: 16 * MIB,
  segmentAgeMs: DAY_MS,
  tombstoneRetentionMs: DAY_MS,
  minDirtyRatio: 0.5,
  minLagMs: 0,
  revision: 0,
};

/** Small segments, so that a register's storage follows its size. A reader that misses a tombstone just reloads. */
export const REGISTER_POLICY: Policy = {
  ...KEEP_FOR_EVER,
  compact: true,
  segmentRecords: 500,
  segmentBytes: 4 * MIB,
  segmentAgeMs: MINUTE_MS,
  tombstoneRetentionMs: MINUTE_MS,
};

/** How long an idempotency key is honoured, with an hour's margin for wrong clocks. */
export const PIN_LIFE_MS = DAY_MS + 60 * MINUTE_MS;
