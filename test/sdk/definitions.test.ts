import { expect, test } from 'vitest';
import { codecs, defineHandler, defineQueue, defineSink } from '../../packages/client/public.js';
import { toMs } from '../../packages/protocol/duration.js';

const input = defineQueue('input');
const queue = (options: unknown) => () => defineQueue('q', options as never);
const handler = (options: object) => () => defineHandler({ name: 'h', inputs: [input], handle() {}, ...options });
const sink = (options: object) => () => defineSink({ name: 's', input, write() {}, ...options });

test.each([
  ["can't name a queue", () => defineQueue('a/b')],
  ["can't name a handler", handler({ name: undefined })],
  ['Queue q: its options must be an object', queue(4)],
  ['Queue q: its options must be an object', queue(null)],
  ['no option "partition". The options are partitions,', queue({ partition: 2 })],
  ['"partitions" must be a whole number from 1 to 1024', queue({ partitions: 1.5 })],
  ['"retention" must be a duration', queue({ retention: '30 days' })],
  ['"retention" must be a duration', queue({ retention: 0 })],
  ['"retention" must be a duration', queue({ retention: '0.1ms' })],
  ['"cleanup" must be', queue({ cleanup: [] })],
  ['"schema" must be a Standard Schema', queue({ schema: 'number' })],
  ['"codec" must be', queue({ codec: 'text' })],
  ['Handler h: it needs "handle"', handler({ handle: undefined })],
  ['"inputs" must be a list of one or more different queues', handler({ inputs: [] })],
  ['"inputs" must be a list of one or more different queues', handler({ inputs: [input, input] })],
  ['"outputs" must be', handler({ outputs: ['name'] })],
  ['"state" must be a function', handler({ state: { count: 0 } })],
  ['"replicas" must be', handler({ replicas: 0 })],
  ['"timeout" must be a duration from 1ms to 24d', handler({ timeout: 0 })],
  ['"timeout" must be a duration from 1ms to 24d', sink({ timeout: '30d' })],
  ['"hedge" must be a duration', handler({ hedge: -1 })],
  ['Sink s: "setup" must be a list of sql', sink({ setup: ['create table t ()'] })],
  ['Sink s: there is no option "inputs"', sink({ inputs: [input] })],
])('%s', (message, define) => {
  expect(define).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(message) }),
  );
});

test('options at their limits, and undefined ones, are taken', () => {
  expect(queue({ partitions: 1_024, cleanup: ['compact', 'delete'], retention: 'forever' })().kind).toBe('queue');
  expect(handler({ hedge: 0, timeout: '24d', backend: undefined })().kind).toBe('handler');
});

test('durations', () => {
  expect([250, '250ms', '1.5s', '10m', '1h', '30d'].map((text) => toMs(text, 'It'))).toEqual([
    250, 250, 1_500, 600_000, 3_600_000, 2_592_000_000,
  ]);
  for (const bad of ['10', '-1s', '1M', '1h30m', Number.NaN]) expect(() => toMs(bad, 'It')).toThrow('Give a duration');
});

test('the text and bytes codecs refuse what they would change', () => {
  expect(() => codecs.text.encode('\ud800')).toThrow(/surrogate/);
  expect(() => codecs.text.decode(Buffer.from([0xff]))).toThrow(/not UTF-8/);
  expect(() => codecs.bytes.encode(new Uint16Array(1) as never)).toThrow(/Uint8Array/);
  expect(codecs.text.decode(Buffer.from('\uFEFFa'))).toBe('\uFEFFa');
});
