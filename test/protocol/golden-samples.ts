// What the files in test/golden hold. Stores keep these bytes for good, so a new format gets a new sample and file.
import { encodeSwap } from '../../packages/client/register.js';
import { unwrap, wrap } from '../../packages/log/envelope.js';
import { Batch } from '../../packages/protocol/batch.js';
import { pack, splitIntoBatches } from '../../packages/protocol/batch-builder.js';
import { Pin } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { Blob, Head, Step } from '../../packages/protocol/generated/deadheat/v1/stored.js';
import { thinBatch } from '../../packages/protocol/thin-batch.js';

const TIME = 1_700_000_000_000;
const records = [
  { key: 'é', value: '{"a":1}', timestamp: TIME, headers: { h: 'v' }, offset: 0 },
  { key: null, value: '', timestamp: -1, headers: {}, offset: 1 },
  { key: '', value: null, timestamp: TIME + 1, headers: {}, offset: 2 },
];
const packed = records.map(({ key, value, timestamp, headers }) => pack(key, value, timestamp, headers));
const batch = splitIntoBatches(packed, false)[0]!.finish({ span: 3, watermark: TIME });

export function recordsIn(bytes: Buffer) {
  const read = Batch.verified(bytes);
  return Array.from({ length: read.count }, (_, index) => ({
    key: read.keyAt(index),
    value: read.textAt(index),
    timestamp: read.timestampAt(index),
    headers: read.headersAt(index),
    offset: read.offsetAt(index),
  }));
}

const ofBatch = (bytes: Buffer, meaning: object[]) => ({ bytes, meaning, read: recordsIn });
function enveloped<T extends object>(type: Parameters<typeof wrap<T>>[0], meaning: T) {
  return { bytes: wrap(type, meaning), meaning, read: (bytes: Buffer) => unwrap(type, bytes, 'A sample') };
}

const cursor = { offset: 2 ** 40, link: 0xfedcba98, compactedSeen: 3 };
const step = Step.create({
  generation: 1,
  time: TIME,
  cursors: { 'in.0': cursor },
  sequences: { 'out.0': 2 },
  outbox: [{ log: { kind: 'queue', backend: 'default', id: 'out.0' }, batch }],
});
const head = Head.create({
  start: 1,
  end: 20,
  link: 3,
  time: TIME,
  records: 5,
  bytes: 6,
  writers: [{ id: 'w', sequence: 1, checksum: 2, offset: 3, permanent: true }],
  writerFloor: 8,
  holds: [{ name: 'handler h', cursor, epoch: 3, movedAt: TIME }],
  policy: {
    retentionMs: 1,
    retentionBytes: 2,
    compact: true,
    segmentRecords: 4,
    segmentBytes: 5,
    segmentAgeMs: 6,
    tombstoneRetentionMs: 7,
    minDirtyRatio: 0.5,
    minLagMs: 9,
    maxLagMs: 10,
    revision: 11,
  },
  active: { start: 17, bytes: 2, openedAt: TIME },
  cleanings: 12,
  compactedTo: 13,
  compactedBytes: 14,
  wholeFrom: 15,
  tombstoneHorizon: 16,
  tombstoneMarks: [{ below: 1, foundAt: TIME }],
  dirtySince: 18,
  deleted: true,
  holdEpoch: 20,
});
const token = { writer: 'w', sequence: 1, pinned: true };
const frame = {
  offset: 1,
  end: 4,
  token,
  link: 4,
  previousLink: 5,
  appendedAt: TIME,
  segment: 1,
  segmentRecords: 8,
  batch,
};
const pin = { key: 'k', bodyHash: 'h', arrivedAt: TIME, keylessPartition: 4, ends: { 4: 5 }, writer: 'w' };
const entry = (key: string, value: string | null) => ({ key, value, offset: 0 });

export const SAMPLES = {
  batch: ofBatch(batch, records),
  'batch-json': ofBatch(splitIntoBatches(packed.slice(0, 1), true)[0]!.finish(), records.slice(0, 1)),
  'batch-thinned': ofBatch(thinBatch(new Batch(batch), [0, 2]), [records[0]!, records[2]!]),
  'batch-empty': ofBatch(thinBatch(new Batch(batch), []), []),
  swap: ofBatch(encodeSwap(Buffer.from('v'), Object.entries({ a: '1', b: null })), [
    entry('', 'v'),
    entry('a', '1'),
    entry('b', null),
  ]),
  head: enveloped(Head, head),
  blob: enveloped(Blob, Blob.create({ frames: [frame] })),
  pin: enveloped(Pin, Pin.create(pin)),
  step: { bytes: Buffer.from(Step.encode(step).finish()), meaning: step, read: (bytes: Buffer) => Step.decode(bytes) },
};
