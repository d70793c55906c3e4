import { expect, test } from 'vitest';
import {
  aggregates,
  codecs,
  defineHandler,
  defineQueue,
  hoppingWindow,
  protoCodec,
  sessionWindow,
  slidingWindow,
  tumblingWindow,
  type Windowed,
  windowJoin,
} from '../../packages/client/public.js';
import { Cursor } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { testHandler } from '../../packages/testing/public.js';

const T = Date.UTC(2030, 0, 1);
const [input, other] = [defineQueue<number>('input'), defineQueue<number>('other')];
const output = defineQueue<Windowed>('output');
const pairs = defineQueue('pairs');
const deadLetter = defineQueue('dead');

const counting = { name: 'w', input, output, aggregate: aggregates.count() };
const joining = {
  name: 'j',
  left: input,
  right: other,
  output: pairs,
  within: 10,
  join: (left, right) => [left, right],
};
const start = (handlers) => testHandler(handlers, { now: T });
const at = (ms: number, value = ms, key = 'a') => ({ key, value, timestamp: T + ms });
const windowsIn = (job) => job.values(output).map(({ start, end, value }) => [start - T, end - T, value]);

test('the built-in aggregates', async () => {
  const { count, sum, min, max, average, all } = aggregates;
  const aggregate = all({
    count: count(),
    sum: sum(),
    min: min(),
    max: max(),
    average: average(),
  });
  const job = await start(hoppingWindow({ ...counting, aggregate, size: 20, hop: 10 }));
  await job.send(input, [at(1, -4), at(2, -1), at(11, -7), at(20)]);
  expect(windowsIn(job)[1]).toEqual([0, 20, { count: 3, sum: -12, min: -7, max: -1, average: -4 }]);
  await expect(job.send(input, at(21, '5' as never))).rejects.toThrow(
    'The aggregate average() needs a finite number from each record, and got a string',
  );
});

test('without a late queue of its own, a late record goes whole to NAME-late', async () => {
  const lines = defineQueue('lines', { codec: codecs.text });
  const job = await start(tumblingWindow({ ...counting, input: lines, size: 10, grace: 5 }));
  const record = (ms: number) => ({ key: 'a', value: `at ${ms}`, timestamp: T + ms, headers: { from: 'test' } });
  await job.send(lines, [14, 1, 15, 2].map(record));
  expect(windowsIn(job)).toEqual([[0, 10, 1]]);
  expect(job.records('w-late')).toMatchObject([
    { ...record(2), headers: { from: 'test', 'deadheat-origin': 'lines/0/3' } },
  ]);
});

test('when its only input stops, a window closes under idleAfter, and not without', async () => {
  const [patient, job] = await Promise.all(
    [undefined, '5s' as const].map((idleAfter) =>
      start(tumblingWindow({ ...counting, size: '1m', grace: '10s', idleAfter })),
    ),
  );
  for (const one of [patient!, job!]) await one.send(input, at(0));
  await job!.advance('74s');
  expect(windowsIn(job)).toEqual([]);
  await job!.advance('1s');
  expect(windowsIn(job)).toEqual([[0, 60_000, 1]]);
  await patient!.advance('30d');
  expect(windowsIn(patient)).toEqual([]);
});

test('results are on time for the next window, whatever the grace before it', async () => {
  const seconds = defineQueue<Windowed<number>>('seconds');
  const job = await start([
    sessionWindow({ ...counting, name: 'fine', output: seconds, gap: 2, grace: 50 }),
    slidingWindow({
      name: 'coarse',
      input: seconds,
      output,
      size: 100,
      aggregate: aggregates.sum('value'),
    }),
  ]);
  for (const ms of [10, 30, 11, 20, 70, 500]) await job.send(input, at(ms));
  await job.advance('5s');
  expect(windowsIn(job).map(([, end, total]) => [end, total])).toEqual([
    [13, 2],
    [22, 3],
    [32, 4],
    [72, 5],
  ]);
  expect(job.values('coarse-late')).toEqual([]);
});

test('an upstream shard that runs far ahead makes no record of another late', async () => {
  const source = defineQueue<number>('source', { partitions: 2 });
  const rekey = defineHandler({
    name: 'rekey',
    inputs: [source],
    outputs: [input],
    handle: ({ value }, ctx) => ctx.emit(input, value, { key: 'all' }),
  });
  const job = await start([rekey, tumblingWindow({ ...counting, size: 10 })]);
  for (const key of ['a', 'd'])
    await job.send(
      source,
      [1, 11, 12, 900].map((ms) => at(ms, ms, key)),
    );
  await job.advance('5s');
  expect(new Set(job.records(source).map(({ partition }) => partition)).size).toBe(2);
  expect(windowsIn(job)).toEqual([
    [0, 10, 2],
    [10, 20, 4],
  ]);
});

test('a change of shape is refused without a migration, and with one the open windows finish as they were', async () => {
  const job = await start(hoppingWindow({ ...counting, size: 20, hop: 10 }));
  await job.send(input, [at(1), at(12)]);
  await expect(job.deploy(hoppingWindow({ ...counting, size: 30, hop: 10 }))).rejects.toThrow(/stateVersion/);
  await expect(job.deploy(tumblingWindow({ ...counting, size: 100, stateVersion: 1 }))).rejects.toThrow(/migrate/);
  await job.deploy(hoppingWindow({ ...counting, size: '20ms', hop: 10, grace: 1 }));
  await job.deploy(tumblingWindow({ ...counting, size: 100, stateVersion: 1, migrate: (count) => count }));
  await job.send(input, [at(13), at(100, 0, 'b')]);
  expect(windowsIn(job)).toEqual([
    [-10, 10, 1],
    [0, 20, 2],
    [10, 30, 1],
    [0, 100, 1],
  ]);
  expect(job.keys()).toEqual(['b']);
});

test('migrate converts each stored accumulator once, through several versions', async () => {
  const counted = (unit: number, stateVersion: number, migrate?) =>
    slidingWindow({ ...counting, size: 1_000, aggregate: aggregates.sum(() => unit), stateVersion, migrate });
  const many = (from: number) => Array.from({ length: 50 }, (_, index) => at(from + index));
  const job = await start(counted(1, 0));
  await job.send(input, many(0));
  await job.deploy(counted(10, 1, (sum) => 10 * sum));
  await job.send(input, many(50));
  await job.deploy(counted(100, 2, (sum, from) => sum * (from === 0 ? 100 : 10)));
  await job.send(input, [...many(100), at(5_000)]);
  expect(
    windowsIn(job)
      .slice(99)
      .map(([, , sum]) => sum),
  ).toEqual(Array.from({ length: 51 }, (_, index) => 100 * (100 + index)));
});

test("a result that fails is a dead letter alone, and the key's later windows still close", async () => {
  const result = (window: Windowed) => (window.start === T ? { ...window, value: Number.NaN } : window);
  const job = await start(tumblingWindow({ ...counting, size: 10, grace: 100, result, deadLetter }));
  await job.send(input, [at(1), at(11), at(21), at(500, 0, 'b')]);
  expect(windowsIn(job)).toEqual([
    [10, 20, 1],
    [20, 30, 1],
  ]);
  expect(job.deadLetters()).toMatchObject([{ timer: { key: 'a', at: T + 10 }, cause: { code: 'INVALID_VALUE' } }]);
});

test('a merge that fails blocks until it is fixed, and loses nothing', async () => {
  const broken = { ...aggregates.count(), merge: () => undefined as never };
  const job = await start(hoppingWindow({ ...counting, aggregate: broken, size: 20, hop: 10, deadLetter }));
  await expect(job.send(input, [at(1), at(11), at(500)])).rejects.toThrow('merge gave undefined');
  await job.deploy(hoppingWindow({ ...counting, aggregate: { ...aggregates.count() }, size: 20, hop: 10, deadLetter }));
  expect(windowsIn(job).map(([, , count]) => count)).toEqual([1, 2, 1]);
  expect(job.deadLetters()).toEqual([]);
});

test('so does a migration that fails', async () => {
  const job = await start(tumblingWindow({ ...counting, size: 10, deadLetter }));
  const upgrade = (migrate) =>
    job.deploy(tumblingWindow({ ...counting, size: 10, deadLetter, stateVersion: 1, migrate }));
  await job.send(input, at(1));
  await upgrade(() => {});
  await expect(job.send(input, [at(2), at(10)])).rejects.toMatchObject({ code: 'STATE_VERSION' });
  await upgrade((count) => 100 * count);
  expect([windowsIn(job), job.deadLetters()]).toEqual([[[0, 10, 101]], []]);
});

test('one jump of the watermark may close more than a step can hold', async () => {
  const job = await start(
    slidingWindow({
      ...counting,
      size: '1h',
      grace: '1h',
      result: (window) => ({ ...window, padding: 'x'.repeat(500) }),
    }),
  );
  await job.send(input, [...Array.from({ length: 5_000 }, (_, ms) => at(ms)), at(36_000_000, 0, 'b')]);
  expect(job.values(output).map(({ value }) => value)).toEqual(Array.from({ length: 5_000 }, (_, index) => index + 1));
  expect(job.keys()).toEqual(['b']);
});

test.each([1, 20])('any text survives in a long window, at %i copies a record', async (copies) => {
  const textOf = (ms: number) => `${ms}|"\\|,é\n`.repeat(copies);
  const aggregate = {
    init: () => '',
    add: (text, ms) => text + textOf(ms),
    merge: (earlier, later) => earlier + later,
  };
  const job = await start(slidingWindow({ ...counting, aggregate, size: 40, grace: 20 }));
  const times = Array.from({ length: 90 }, (_, ms) => ms);
  await job.send(input, [...times.map((ms) => at(ms)), at(1_000, 0, 'b')]);
  const expected = times.map((ms) =>
    times
      .slice(Math.max(0, ms - 39), ms + 1)
      .map(textOf)
      .join(''),
  );
  expect(job.values(output).map(({ value }) => value)).toEqual(expected);
});

test('a join keeps values of any codec, and its function may change what it gets', async () => {
  const cursors = defineQueue('cursors', { codec: protoCodec(Cursor) });
  const blobs = defineQueue('blobs', { codec: codecs.bytes });
  const job = await start(
    windowJoin({ ...joining, left: cursors, right: blobs, join: (cursor, blob) => [cursor.offset++, blob[0]!++] }),
  );
  await job.send(
    cursors,
    [7, 8].map((offset) => ({ ...at(0), value: { offset } })),
  );
  await job.send(
    blobs,
    [200, 100].map((byte) => ({ ...at(1), value: Uint8Array.of(byte) })),
  );
  expect(job.values(pairs)).toEqual([
    [7, 200],
    [8, 200],
    [7, 100],
    [8, 100],
  ]);
});

test('a join refuses a record without a key, and a new reach without a new version', async () => {
  const job = await start(windowJoin({ ...joining, deadLetter }));
  await job.send(input, [{ value: 1 }, at(0)]);
  expect(job.deadLetters()).toMatchObject([{ cause: { message: expect.stringContaining('this one has none') } }]);
  await expect(job.deploy(windowJoin({ ...joining, within: 50 }))).rejects.toThrow(/stateVersion/);
  await job.deploy(windowJoin({ ...joining, within: 50, stateVersion: 1 }));
  await job.send(input, at(40, 0, 'b'));
  await job.send(other, [at(30, 0, 'c'), at(50)]);
  expect(job.values(pairs)).toEqual([[0, 50]]);
});

test("an unmatched record that fails is a dead letter alone, and the key's others still expire", async () => {
  const job = await start(
    windowJoin({ ...joining, type: 'left', idleAfter: '1s', deadLetter, join: (left) => 1 / left }),
  );
  await job.send(input, [at(0), at(0, 2), at(4)]);
  await job.advance('1m');
  expect(job.values(pairs)).toEqual([0.5, 0.25]);
  expect(job.deadLetters()).toHaveLength(1);
});

test.each<[string, () => unknown]>([
  ['Window w: it needs "size"', () => tumblingWindow(counting as never)],
  ['"gap" must be a duration', () => sessionWindow({ ...counting, gap: 0 })],
  ['no option "hop"', () => slidingWindow({ ...counting, size: 1, hop: 1 } as never)],
  ['"grace" must be a duration', () => slidingWindow({ ...counting, size: 1, grace: -1 })],
  ['some records would be in no window', () => hoppingWindow({ ...counting, size: 1, hop: 2 })],
  [
    'aggregate: it needs "merge"',
    () => sessionWindow({ ...counting, gap: 1, aggregate: { init() {}, add() {} } as never }),
  ],
  ['such as aggregates.count()', () => sessionWindow({ ...counting, gap: 1, aggregate: aggregates.count as never })],
  ['is also its input or output', () => sessionWindow({ ...counting, gap: 1, late: input })],
  ['is compacted', () => windowJoin({ ...joining, late: defineQueue('l', { cleanup: 'compact' }) })],
  ['must be different queues', () => windowJoin({ ...joining, right: input })],
  ['"within" must be', () => windowJoin({ ...joining, within: { befor: 1 } as never })],
  ['not given a message type', () => protoCodec({} as never)],
])('a definition is refused: %s', (message, define) => {
  expect(define).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(message) }),
  );
});

test.each([
  ['30s', '1m'],
  [0, '1m'],
  ['30s', '5s'],
] as const)(
  'a window after one with grace %s waits for its last result, with idleAfter %s',
  async (grace, idleAfter) => {
    const minutes = defineQueue<Windowed<number>>('minutes');
    const job = await start([
      tumblingWindow({ ...counting, output: minutes, size: '1m', grace, idleAfter: '1m' }),
      tumblingWindow({ name: 'b', input: minutes, output, size: '5m', idleAfter, aggregate: aggregates.sum('value') }),
    ]);
    for (let sent = 0; sent < 90; sent++) {
      await job.send(input, { key: 'a', value: 1 });
      await job.advance('10s');
    }
    await job.advance('1h');
    expect([job.values(output).map(({ value }) => value), job.values('b-late')]).toEqual([[30, 30, 30], []]);
  },
);

test('a built-in aggregate changes only with stateVersion, and its open windows carry on', async () => {
  const { count, sum, min, all } = aggregates;
  const window = (aggregate, more = {}) => tumblingWindow({ ...counting, size: 10, aggregate, ...more });
  for (const [before, after] of [
    [count(), sum()],
    [sum('a'), sum('b')],
    [all({ a: count() }), all({ b: count() })],
    [all({ a: all({ b: count() }) }), all({ a: all({ b: sum() }) })],
    [count(), { init: () => [], add: () => [] }],
  ])
    await expect((await start(window(before))).deploy(window(after))).rejects.toMatchObject({ code: 'STATE_VERSION' });

  const job = await start(window(all({ total: sum(), records: count() })));
  await job.send(input, at(1, 100));
  await job.deploy(window(all({ records: count(), total: sum() })));
  const wider = all({ records: count(), total: sum(), low: min() });
  await expect(job.deploy(window(wider))).rejects.toThrow('low: min()');
  await job.deploy(window(wider, { stateVersion: 1, migrate: ([records, total]) => [null, records, total] }));
  await job.send(input, [at(2, 5), at(10)]);
  expect(windowsIn(job)).toEqual([[0, 10, { low: 5, records: 2, total: 105 }]]);
});

test('an aggregate that gets no number names itself and its field', async () => {
  const job = await start(tumblingWindow({ ...counting, size: 10, aggregate: aggregates.max('cents') }));
  await expect(job.send(input, at(1))).rejects.toThrow('max("cents") needs a finite number');
});

test.each([
  [() => tumblingWindow({ ...counting, size: '1d', offset: '-2h' }), "give '22h'"],
  [() => tumblingWindow({ ...counting, size: '1d', offset: -1 }), 'give 86399999'],
  [() => tumblingWindow({ ...counting, size: 10, output: input }), 'also its input'],
  [() => windowJoin({ ...joining, output: other }), 'also its input'],
])('a mistaken definition is refused (%#)', (define, message) => {
  expect(define).toThrow(message);
});
