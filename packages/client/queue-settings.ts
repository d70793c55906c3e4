import { toMs } from '../protocol/duration.js';
import { DeadheatError } from '../protocol/errors.js';
import type { Policy } from '../protocol/generated/deadheat/v1/log.js';
import type { QueueSettings } from '../protocol/generated/deadheat/v1/queue.js';
import { KEEP_FOR_EVER } from '../protocol/policy.js';
import { checkOptions } from '../sdk/options.js';
import { CLEANING_RULES, type CleaningOptions, type Cleanup } from '../sdk/queue.js';

/** Only what someone has set, in milliseconds and bytes, with 0 for no limit. */
export type { QueueSettings };

type Numeric = Exclude<keyof CleaningOptions, 'cleanup'>;

export const SETTING_OF_OPTION = {
  retention: 'retentionMs',
  retentionBytes: 'retentionBytes',
  segmentRecords: 'segmentRecords',
  segmentBytes: 'segmentBytes',
  segmentAge: 'segmentAgeMs',
  tombstoneRetention: 'tombstoneRetentionMs',
  minDirtyRatio: 'minDirtyRatio',
  minCompactionLag: 'minCompactionLagMs',
  maxCompactionLag: 'maxCompactionLagMs',
} as const satisfies Record<Numeric, keyof QueueSettings>;

const NUMERIC = Object.keys(SETTING_OF_OPTION) as Numeric[];
const NO_LIMIT: Partial<Record<Numeric, string>> = {
  retention: 'forever',
  retentionBytes: 'unlimited',
  maxCompactionLag: 'forever',
};

export function settingsOf(options: CleaningOptions): QueueSettings {
  const settings: QueueSettings = { cleanup: [...new Set([options.cleanup ?? []].flat())].sort() };
  for (const option of NUMERIC) {
    const value = options[option];
    if (value === undefined) continue;
    settings[SETTING_OF_OPTION[option]] =
      value === NO_LIMIT[option] ? 0 : typeof value === 'string' ? toMs(value, option) : value;
  }
  return settings;
}

/** Checks settings that came over the wire by the rules for options. */
export function optionsOf(queue: string, settings: QueueSettings | undefined): CleaningOptions {
  const options: Record<string, unknown> = {
    cleanup: settings?.cleanup.length ? (settings.cleanup as Cleanup[]) : undefined,
  };
  for (const option of NUMERIC) {
    const value = settings?.[SETTING_OF_OPTION[option]];
    options[option] = value === 0 ? (NO_LIMIT[option] ?? 0) : value;
  }
  checkOptions(`Queue ${queue}`, options, CLEANING_RULES);
  return options;
}

export function changeSettings(queue: string, current: QueueSettings, change: QueueSettings): QueueSettings {
  const cleanup = change.cleanup.length > 0 ? change.cleanup : current.cleanup;
  const merged = { ...current, ...change, cleanup };
  if (!cleanup.includes('delete')) {
    if (change.retentionMs || change.retentionBytes) {
      const remedy = 'Leave it out, or set cleanup to both delete and compact.';
      throw new DeadheatError(
        'INVALID_ARGUMENT',
        `Queue ${queue} is only compacted, so a retention would do nothing. ${remedy}`,
      );
    }
    delete merged.retentionMs;
    delete merged.retentionBytes;
  }
  if (merged.maxCompactionLagMs && merged.maxCompactionLagMs < (merged.minCompactionLagMs ?? 0)) {
    throw new DeadheatError('INVALID_ARGUMENT', `Queue ${queue}: the most compaction lag must not be below the least.`);
  }
  return merged;
}

/** Segments default to a size that lets the retention be kept to. */
export function withDefaults(
  settings: QueueSettings,
): Required<QueueSettings> & Record<(typeof SETTING_OF_OPTION)[Numeric], number> {
  const { retentionMs = 0, retentionBytes = 0 } = settings;
  return {
    cleanup: settings.cleanup,
    retentionMs,
    retentionBytes,
    segmentRecords: settings.segmentRecords ?? KEEP_FOR_EVER.segmentRecords,
    segmentBytes:
      settings.segmentBytes ?? Math.min(KEEP_FOR_EVER.segmentBytes, Math.ceil(retentionBytes / 4) || Infinity),
    segmentAgeMs: settings.segmentAgeMs ?? Math.min(KEEP_FOR_EVER.segmentAgeMs, retentionMs || Infinity),
    tombstoneRetentionMs: settings.tombstoneRetentionMs ?? KEEP_FOR_EVER.tombstoneRetentionMs,
    minDirtyRatio: settings.minDirtyRatio ?? KEEP_FOR_EVER.minDirtyRatio,
    minCompactionLagMs: settings.minCompactionLagMs ?? 0,
    maxCompactionLagMs: settings.maxCompactionLagMs ?? 0,
  };
}

export function policyOf({ settings, revision }: { settings: QueueSettings; revision: number }): Policy {
  const { cleanup, retentionMs, retentionBytes, minCompactionLagMs, maxCompactionLagMs, ...rest } =
    withDefaults(settings);
  return {
    ...rest,
    revision,
    compact: cleanup.includes('compact'),
    retentionMs: retentionMs || undefined,
    retentionBytes: retentionBytes || undefined,
    minLagMs: minCompactionLagMs,
    maxLagMs: maxCompactionLagMs || undefined,
  };
}
