import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Batch } from '../../packages/protocol/batch.js';
import { BatchBuilder, pack } from '../../packages/protocol/batch-builder.js';
import type { Cursor, HoldChange, LogRef, Policy } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { type ClockedServer, startClockedServer } from './clocked-server.js';
import { PlainLog, type PlainRecord } from './plain-log.js';

const { CLEANING_SEED = '1', CLEANING_RUNS = '150' } = process.env;

// Times come in few sizes, so that limits are often met exactly.
const span = fc.constantFrom(10, 20, 30, 60);
const orNone = <T>(some: fc.Arbitrary<T>) => fc.oneof(fc.constant(undefined), some);
const policies = fc.record({
  compact: fc.constantFrom(true, true, false),
  retentionMs: orNone(span),
  retentionBytes: orNone(fc.constantFrom(211, 499, 1_009)),
  segmentRecords: fc.constantFrom(1, 2, 3, 5, 8, 1_000),
  segmentBytes: fc.constantFrom(150, 400, 1e6),
  segmentAgeMs: fc.oneof(span, fc.constant(1e6)),
  tombstoneRetentionMs: fc.oneof(fc.constant(0), span),
  minDirtyRatio: fc.constantFrom(0, 0.5, 1),
  minLagMs: fc.constantFrom(0, 0, 10, 30),
  maxLagMs: orNone(fc.constantFrom(30, 60)),
});
const newRecord = fc.record({
  key: fc.constantFrom('a', 'a', 'b', 'b', 'c', 'd', 'é', '', null),
  value: fc.constantFrom(null, '1', '22', `"${'x'.repeat(40)}"`),
  ageMs: fc.constantFrom(0, 0, 0, 20, 100, -20),
});
const step = <Kind extends string, T>(weight: number, kind: Kind, argument: fc.Arbitrary<T>) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), argument }),
});
const holdChanges = fc.record({
  name: fc.constantFrom('slow', 'quick'),
  change: fc.constantFrom('take', 'move', 'move', 'seek', 'release' as const),
  percent: fc.nat(100),
});
const steps = fc.oneof(
  step(6, 'append', fc.array(newRecord, { minLength: 1, maxLength: 9 })),
  step(4, 'wait', span),
  step(5, 'clean', fc.constant(null)),
  step(2, 'hold', holdChanges),
  step(1, 'configure', policies),
);

/** A real log and a plain one, to which the same things are done. */
class Pair {
  private readonly log: LogRef;
  private readonly plain: PlainLog;
  private sequence = 0;
  private start = 0;
  private bytesAt = new Map<number, number>();

  constructor(
    private readonly server: ClockedServer,
    policy: Policy,
  ) {
    this.log = { kind: 'queue', backend: 'default', id: server.world.randomId() };
    this.plain = new PlainLog(policy);
  }

  create() {
    return this.server.call(this.log, 'create', this.plain.policy);
  }

  configure(policy: Omit<Policy, 'revision'>) {
    this.plain.policy = { ...policy, revision: this.plain.policy.revision + 1 };
    return this.server.call(this.log, 'configure', this.plain.policy);
  }

  append(records: PlainRecord[]) {
    const builder = new BatchBuilder(true);
    for (const { key, value, timestamp } of records) builder.add(pack(key, value, timestamp));
    const batch = builder.finish();
    this.plain.append(records, batch.length, this.server.clock.now);
    const token = { writer: 'writer', sequence: ++this.sequence, pinned: false };
    return this.server.call(this.log, 'append', { token, batch, checksum: 0 });
  }

  async hold({ name, change, percent }: { name: string; change: string; percent: number }) {
    const { holds, end } = this.plain;
    const offset = Math.round((end * percent) / 100);
    if (change === 'release') holds.delete(name);
    else if (change === 'move' && holds.has(name)) holds.set(name, Math.max(offset, holds.get(name)!));
    else if (change === 'seek' || (change === 'take' && !holds.has(name)))
      holds.set(name, Math.max(offset, this.start));
    const epoch = change === 'move' ? 0 : (await this.server.call(this.log, 'describe', {})).holdEpoch;
    const value = change === 'move' ? { offset } : change === 'release' ? {} : offset;
    await this.server.call(this.log, 'hold', { name, epoch, change: { $case: change, value } } as HoldChange);
  }

  async clean() {
    const { plain } = this;
    const before = plain.records.length;
    plain.clean(this.server.clock.now, (offset) => this.bytesAt.get(offset)!);
    const cleaned = await this.server.call(this.log, 'clean', {});
    await this.compare();
    expect(cleaned.records).toBe(before - plain.records.length);
    const { start } = await this.server.call(this.log, 'describe', {});
    const retains = plain.policy.retentionMs !== undefined || plain.policy.retentionBytes !== undefined;
    expect(start).toBeGreaterThanOrEqual(this.start);
    expect(start).toBeLessThanOrEqual(retains ? Math.min(plain.active.start, ...plain.holds.values()) : this.start);
    this.start = start;
  }

  async compare() {
    const { plain, server, log } = this;
    const { records, bytes } = await this.readAll();
    expect(records).toEqual(
      plain.records.map(({ offset, key, value, timestamp }) => ({ offset, key, value, timestamp })),
    );

    const info = await server.call(log, 'describe', {});
    expect(info).toMatchObject({ end: plain.end, closedBelow: plain.active.start, records: records.length, bytes });
    expect(new Map(info.holds.map(({ name, cursor }) => [name, cursor!.offset]))).toEqual(plain.holds);

    const survey = await server.call(log, 'survey', { proposed: undefined });
    const starts = [...new Set(plain.records.map(({ segment }) => segment))];
    expect(survey.segments.map(({ start, records }) => [start, records])).toEqual(
      starts.map((start) => [start, plain.records.filter(({ segment }) => segment === start).length]),
    );
    const keyed = plain.records.filter(({ key }) => key !== null);
    const table = new Map(keyed.map(({ key, value }) => [key, value]));
    expect(survey.keys).toBe([...table.values()].filter((value) => value !== null).length);
    const leftMs = (foundAt: number) => Math.max(0, foundAt + plain.policy.tombstoneRetentionMs - server.clock.now);
    expect(survey.tombstones).toEqual(
      keyed
        .filter(({ value }) => value === null)
        .map(({ key, offset, found }) => ({ key, offset, leftMs: found && leftMs(found.at) })),
    );
  }

  /** In small pages, so that cursors come to rest in holes. */
  private async readAll() {
    const records = [];
    let bytes = 0;
    for (let cursor: Cursor | undefined; !cursor || cursor.offset < this.plain.end; ) {
      const page = await this.server.call(this.log, 'read', { cursor, bytesMax: 300, waitMs: 0, omitWriter: '' });
      for (const frame of page.frames) {
        const batch = Batch.verified(frame.batch);
        bytes += frame.batch.length;
        for (let index = 0; index < batch.count; index++) {
          const offset = frame.offset + batch.offsetAt(index);
          this.bytesAt.set(offset, frame.batch.length / batch.count);
          records.push({
            offset,
            key: batch.keyAt(index),
            value: batch.textAt(index),
            timestamp: batch.timestampAt(index),
          });
        }
      }
      cursor = page.next;
    }
    return { records, bytes };
  }
}

let server: ClockedServer;
beforeAll(async () => {
  server = await startClockedServer('embedded');
});
afterAll(() => server.stop());

test('a log holds what a plain array would, whatever is appended, held, configured and cleaned', async () => {
  const { clock } = server;
  await fc.assert(
    fc.asyncProperty(policies, fc.array(steps, { maxLength: 40, size: 'max' }), async (policy, script) => {
      const pair = new Pair(server, { ...policy, revision: 0 });
      await pair.create();
      for (const { kind, argument } of script) {
        if (kind === 'wait') clock.now += argument;
        else if (kind === 'append')
          await pair.append(argument.map(({ ageMs, ...record }) => ({ ...record, timestamp: clock.now - ageMs })));
        else if (kind === 'hold') await pair.hold(argument);
        else if (kind === 'configure') await pair.configure(argument);
        else await pair.clean();
        await pair.compare();
      }
    }),
    { seed: Number(CLEANING_SEED), numRuns: Number(CLEANING_RUNS), includeErrorInReport: true },
  );
});
