import { formatMs } from '../../protocol/duration.js';
import type { QueueDescription, QueueSettings } from '../../protocol/generated/deadheat/v1/queue.js';
import { plural } from '../../protocol/text.js';
import { formatBytes, table } from '../output.js';

const ROWS_MAX = 20;

export function describeForPeople({ name, codec, settings, records, keys, partitions }: QueueDescription): string {
  const compacted = settings!.cleanup.includes('compact');
  const rows = partitions.map((one) => [
    ...[
      one.partition,
      one.backend,
      one.start,
      one.end,
      one.records,
      one.keys ?? '',
      formatBytes(one.bytes),
      one.segmentCount ?? '',
    ],
    compacted ? one.dirtyRatio.toFixed(2) : '',
  ]);
  const segments = partitions.flatMap(({ partition, segments }) =>
    segments.map((one) => [
      partition,
      one.start,
      one.end,
      one.records,
      formatBytes(one.bytes),
      timeOf(one.newestTimestamp),
      one.active ? 'active' : 'closed',
    ]),
  );
  const tombstones = partitions.flatMap(({ partition, tombstones }) =>
    tombstones.map(({ key, offset, leftMs }) => [
      partition,
      offset,
      JSON.stringify(key),
      leftMs === undefined ? 'not yet compacted' : formatMs(leftMs),
    ]),
  );
  const holds = partitions.flatMap(({ partition, holds }) =>
    holds.map((hold) => [
      partition,
      hold.name,
      hold.offset,
      hold.lag,
      hold.holdsBack ? `yes, idle for ${formatMs(hold.idleMs)}` : 'no',
    ]),
  );
  const count = (what: 'segmentCount' | 'tombstoneCount'): number =>
    partitions.reduce((sum, one) => sum + (one[what] ?? 0), 0);
  return [
    `Queue ${name}: ${plural(records, 'record')}${keys === undefined ? '' : `, ${plural(keys, 'key')}`}, ${codec}\n${describeSettings(settings!)}`,
    table(['PARTITION', 'BACKEND', 'START', 'END', 'RECORDS', 'KEYS', 'SIZE', 'SEGMENTS', 'DIRTY RATIO'], rows),
    ...listed(
      ['PARTITION', 'SEGMENT', 'END', 'RECORDS', 'SIZE', 'NEWEST RECORD', 'STATE'],
      segments,
      count('segmentCount'),
    ),
    ...listed(['PARTITION', 'TOMBSTONE', 'KEY', 'TIME LEFT'], tombstones, count('tombstoneCount')),
    ...listed(['PARTITION', 'READER', 'OFFSET', 'LAG', 'HOLDS CLEANING BACK'], holds, holds.length),
  ].join('\n\n');
}

function listed(headings: string[], rows: (string | number)[][], total: number): string[] {
  const more = total > ROWS_MAX ? `\n… of ${total.toLocaleString('en')}; --json has more` : '';
  return rows.length > 0 ? [table(headings, rows.slice(0, ROWS_MAX)) + more] : [];
}

function timeOf(timestamp: number): string {
  return new Date(timestamp).toJSON() ?? String(timestamp);
}

function describeSettings(settings: QueueSettings): string {
  const { cleanup, retentionMs, retentionBytes, minCompactionLagMs, maxCompactionLagMs } = settings;
  const limits = [
    retentionMs && formatMs(retentionMs),
    retentionBytes && `${formatBytes(retentionBytes)} a partition`,
  ].filter(Boolean);
  const lags = [
    minCompactionLagMs && `least lag ${formatMs(minCompactionLagMs)}`,
    maxCompactionLagMs && `most lag ${formatMs(maxCompactionLagMs)}`,
  ];
  const compaction = [
    `at a dirty ratio of ${settings.minDirtyRatio}`,
    `tombstones stay ${formatMs(settings.tombstoneRetentionMs!)}`,
    ...lags,
  ];
  return [
    cleanup.includes('delete') && `Retention: ${limits.join(' or ') || 'for ever'}`,
    cleanup.includes('compact') && `Compaction: ${compaction.filter(Boolean).join(', ')}`,
    `Segments close at ${plural(settings.segmentRecords!, 'record')}, ${formatBytes(settings.segmentBytes!)} or ${formatMs(settings.segmentAgeMs!)}`,
  ]
    .filter(Boolean)
    .join('\n');
}
