import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { Cluster } from '../../packages/client/cluster.js';
import { KeyPager } from '../../packages/client/key-pager.js';
import { type KeyedLogs, outlineOf, type Row, scanRows } from '../../packages/client/key-scan.js';
import type { Logs } from '../../packages/client/logs.js';
import { encodeSwap } from '../../packages/client/register.js';
import type { LogRef } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { REGISTER_POLICY } from '../../packages/protocol/policy.js';
import { startClockedServer } from './clocked-server.js';
import { range } from './records.js';

const { world, server, stop } = await startClockedServer('embedded');
const transport = { send: (_: string, ...call: Parameters<typeof server.handle>) => server.handle(...call) };
const cluster = new Cluster({ world, transport, root: ['here'], proxied: true, patienceMs: 5_000 });
afterAll(() => {
  cluster.close();
  return stop();
});

/** Reads a swap at a time, so that a scan trims as often as it can. */
function inSmallPages(afterRead = async () => {}) {
  const read: Logs['read'] = async (log, cursor) => {
    const page = await cluster.logs.read(log, cursor, { bytesMax: 1 });
    await afterRead();
    return page;
  };
  return Object.assign(cluster.logs.within(cluster.lifetime), { read });
}

/** A key's first letter is its row, and picks its register. */
class Registers implements KeyedLogs<string> {
  readonly logs: LogRef[] = [0, 1].map(() => ({ kind: 'state', backend: 'default', id: world.randomId() }));
  private readonly model = new Map<string, string>();

  static async create() {
    const registers = new Registers();
    const policy = { ...REGISTER_POLICY, segmentRecords: 1, tombstoneRetentionMs: 0 };
    for (const log of registers.logs) await cluster.logs.call(log, 'create', policy);
    return registers;
  }

  rowOf = (key: string) => key[0];
  valueAt: KeyedLogs<string>['valueAt'] = (batch, index) => batch.textAt(index)!;

  async change(changes: [string, string | null][]) {
    for (const [part, log] of this.logs.entries()) {
      const own = new Map(changes.filter(([key]) => key.charCodeAt(0) % 2 === part));
      const { end: offset } = await cluster.logs.call(log, 'describe', {});
      const token = { writer: world.randomId(), sequence: 1, pinned: false };
      await cluster.logs.call(log, 'push', { token, batch: encodeSwap(Buffer.alloc(0), own), offset });
      for (const [key, value] of own) value === null ? this.model.delete(key) : this.model.set(key, value);
    }
  }

  clean() {
    return Promise.all(this.logs.map((log) => cluster.logs.call(log, 'clean', {})));
  }

  get expected() {
    return [...this.model].sort();
  }
}

const entriesOf = (rows: Row<string>[]) => rows.flatMap(({ entries }) => entries.toSorted());

test('scans and pages give every row once, whole and in order, within their bounds', () => {
  const key = fc.tuple(fc.constantFrom(...'abcdefghé'), fc.constantFrom(...'xy')).map((parts) => parts.join(''));
  const value = fc.option(
    fc.nat(300).map((length) => 'v'.repeat(length)),
    { freq: 3 },
  );
  const swaps = fc.array(fc.array(fc.tuple(key, value), { maxLength: 8 }), { maxLength: 8, size: 'max' });
  const bounds = fc.record({ rowsMax: fc.integer({ min: 1, max: 5 }), bytesMax: fc.nat(1_500) });
  const property = fc.asyncProperty(swaps, bounds, fc.boolean(), async (swaps, bounds, cleaned) => {
    const registers = await Registers.create();
    for (const changes of swaps) await registers.change(changes);
    if (cleaned) await registers.clean();

    const scanned: Row<string>[] = [];
    for (let from: string | undefined = ''; from !== undefined; ) {
      const { rows, next } = await scanRows(inSmallPages(), registers, { ...bounds, from });
      expect(rows.length).toBeLessThanOrEqual(bounds.rowsMax);
      if (rows.length > 1) expect(rows.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(bounds.bytesMax);
      scanned.push(...rows);
      from = next;
    }
    expect(entriesOf(scanned)).toEqual(registers.expected);

    // Every third page is asked of another process.
    const pagers = [new KeyPager<string>(cluster.logs), new KeyPager<string>(cluster.logs)];
    const paged: Row<string>[] = [];
    for (let turn = 1, cursor: string | undefined; turn === 1 || cursor; turn++) {
      const page = await pagers[Number(turn % 3 === 0)]!.page(registers, { limit: bounds.rowsMax, cursor });
      paged.push(...page.entries);
      cursor = page.cursor;
    }
    expect(entriesOf(paged)).toEqual(registers.expected);
  });
  return fc.assert(property, { seed: 7, numRuns: 25 });
});

test('scans lose no row and keep near their bound, which an outline foresees however often keys were written', async () => {
  const registers = Object.assign(await Registers.create(), { rowOf: (key: string) => key || undefined });
  const keys = range(0, 30_000).map((index) => `${(index * 7_919) % 30_011}`);
  for (let first = 0; first < keys.length; first += 3_000)
    await registers.change(keys.slice(first, first + 3_000).map((key) => [key, 'v']));
  const scans: Row<string>[][] = [];
  for (let from: string | undefined = ''; from !== undefined; ) {
    const { rows, next } = await scanRows(inSmallPages(), registers, { from, rowsMax: Infinity, bytesMax: 800_000 });
    scans.push(rows);
    from = next;
  }
  expect(scans.flat().map(({ name }) => name)).toEqual(keys.sort());
  expect(scans.length).toBeGreaterThanOrEqual(4);
  expect(scans.length).toBeLessThanOrEqual(6);

  for (const value of ['w', null]) await registers.change(keys.slice(0, 10_000).map((key) => [key, value]));
  const outline = await outlineOf(inSmallPages(), registers);
  const foreseen = keys.indexOf(outline.rowAfter('', 800_000)!) - 10_000;
  expect(foreseen / scans[0]!.length).toBeCloseTo(1, 0.7);
  expect(outline.rowAfter(keys.at(-5_000)!, 800_000)).toBeUndefined();
});

test('a scan that the cleaner overtakes does not give a deleted key', async () => {
  const registers = await Registers.create();
  await registers.change([['bx', 'doomed']]);
  await registers.change([['dx', 'kept']]);
  let reads = 0;
  const logs = inSmallPages(async () => {
    if (reads++ > 0) return;
    await registers.change([['bx', null]]);
    await registers.change([]);
    for (const _ of [1, 2]) await registers.clean();
  });
  const { rows } = await scanRows(logs, registers, { from: '', rowsMax: 10, bytesMax: 10_000 });
  expect(entriesOf(rows)).toEqual([['dx', 'kept']]);
});

test('a listing is never given what was read ahead for an earlier one', async () => {
  const registers = await Registers.create();
  const pager = new KeyPager<string>(cluster.logs);
  const firstPages = async (count: number) => {
    let page = await pager.page(registers, { limit: 1 });
    while (--count > 0) page = await pager.page(registers, { limit: 1, cursor: page.cursor });
    return page;
  };
  await registers.change(['ax', 'bx', 'cx'].map((key) => [key, 'old']));
  await firstPages(2);
  await registers.change([['cx', 'new']]);
  expect(entriesOf((await firstPages(3)).entries)).toEqual([['cx', 'new']]);
});
