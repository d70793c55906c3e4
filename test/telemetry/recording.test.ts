import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { DeploymentEntry, NodeEntry } from '../../packages/client/catalog-entries.js';
import type { AttemptEvent } from '../../packages/engine/observer.js';
import { pack } from '../../packages/protocol/batch-builder.js';
import { AttemptReport } from '../../packages/protocol/generated/deadheat/v1/telemetry.js';
import { LIMITS } from '../../packages/protocol/limits.js';
import { traceHeadersOf, withTraceparent } from '../../packages/protocol/trace-context.js';
import { epochMs } from '../../packages/runtime/epoch.js';
import { Histogram, samplesOf } from '../../packages/runtime/metrics.js';
import { prometheusText } from '../../packages/runtime/prometheus.js';
import { hidingSecrets } from '../../packages/runtime/secrets.js';
import { Thinner } from '../../packages/runtime/thinner.js';
import { chosenExporter, type FinishedSpan, startTracing } from '../../packages/runtime/tracing.js';
import { RaceGatherer } from '../../services/gateway/race-feed.js';
import { ATTEMPTS_GIVEN, ATTEMPTS_KEPT, RecentAttempts } from '../../services/shared/telemetry/recent-attempts.js';
import { RecordTracer } from '../../services/shared/telemetry/record-tracer.js';
import { upTo } from '../cluster/callers.js';
import { startCollector } from '../support/otlp-collector.js';
import { parseMetrics } from './prometheus.js';

const seeded = { seed: 7, numRuns: 50 };
const traceparentOf = (trace: number, flags = '01') =>
  `00-${trace.toString(16).padStart(32, 'a')}-${'b'.repeat(16)}-${flags}`;

describe('sampling', () => {
  /** The versions that a replica keeps in a minute, if it is asked about those that `sees` says. */
  function kept(perSecond: number, clockAheadMs = 0, sees = (_version: number) => true) {
    const thinner = new Thinner(32);
    return upTo(60 * perSecond).filter(
      (version) => sees(version) && thinner.keeps(version, version, (1_000 * version) / perSecond + clockAheadMs),
    );
  }

  test('keeps all of a trickle', () => expect(kept(3)).toEqual(upTo(180)));

  test('keeps a few races a second at any rate, and twins choose alike', () => {
    const property = (rate: number, skewMs: number) => {
      const settled = (versions: number[]) => versions.filter((version) => version > 21 * rate);
      const [one, other] = [kept(rate), kept(rate, skewMs, (version) => version % 7 !== 0)].map(settled);
      expect(one!.length / 39).toBeGreaterThan(1.4);
      expect(one!.length / 39).toBeLessThan(3.5);
      const [fewer, more] = [one!.filter((version) => version % 7 !== 0), other!].sort((a, b) => a.length - b.length);
      expect(more).toEqual(expect.arrayContaining(fewer!));
    };
    fc.assert(fc.property(fc.integer({ min: 4, max: 1_000 }), fc.nat(50), property), seeded);
  });

  test('is bounded also when every key would be kept', () => {
    const thinner = new Thinner(32);
    expect(upTo(10_000).filter((ordinal) => thinner.keeps(ordinal, 0, 0))).toHaveLength(256);
  });

  test("follows a producer's trace once a step, and only if the producer sampled it", () => {
    const spans: FinishedSpan[] = [];
    const deployment = { name: 'job', kind: 'handler', shards: ['default'] } as unknown as DeploymentEntry;
    const tracing = { samples: undefined, record: (span: FinishedSpan) => spans.push(span), stop: async () => {} };
    const tracer = new RecordTracer(tracing, { deployment, shard: 0, node: 'a' });
    const given = [traceparentOf(1), traceparentOf(2, '00'), 'nonsense', traceparentOf(1)];
    for (const outcome of ['lost', 'won']) {
      for (const [offset, traceparent] of given.entries())
        tracer.took({ queue: 'in', offset, headers: { traceparent } });
      tracer.ended({ outcome } as AttemptEvent, {}, undefined);
    }
    expect(spans).toMatchObject([{ attributes: { 'deadheat.offset': 0, 'deadheat.records': 2 } }]);
  });
});

describe('the standard variables', () => {
  test.each([
    [{}, undefined],
    [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'x' }, 'otlp'],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x', OTEL_TRACES_EXPORTER: 'zipkin' }, 'zipkin'],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x', OTEL_TRACES_EXPORTER: 'none' }, undefined],
    [{ OTEL_EXPORTER_ZIPKIN_ENDPOINT: 'x', OTEL_SDK_DISABLED: 'TRUE' }, undefined],
  ])('%j choose %s', (env, exporter) => expect(chosenExporter(env)).toBe(exporter));

  test('refuse an unknown exporter', () => {
    expect(() => chosenExporter({ OTEL_TRACES_EXPORTER: 'jaeger' })).toThrow('Use otlp, zipkin or none');
  });

  test('set the sampler, and a collector that refuses spans is reported once', async () => {
    const collector = await startCollector(400);
    vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', collector.url);
    vi.stubEnv('OTEL_TRACES_SAMPLER', 'parentbased_always_off');
    vi.stubEnv('OTEL_BSP_SCHEDULE_DELAY', '1');
    onTestFinished(() => void [vi.unstubAllEnvs(), collector.stop()]);
    const warn = vi.fn();
    const tracing = (await startTracing('test', 'a', { warn } as never))!;
    const parent = { traceId: 'a'.repeat(32), spanId: 'b'.repeat(16), traceFlags: 1, isRemote: true };
    expect([tracing.samples!(parent.traceId), tracing.samples!(parent.traceId, parent)]).toEqual([false, true]);
    for (const count of [1, 2, 3]) {
      tracing.record({ name: 'span', parent, from: 1, until: 2 });
      await expect.poll(() => collector.spans).toHaveLength(count);
    }
    await tracing.stop();
    expect(warn.mock.calls).toEqual([[expect.stringContaining('Spans could not be sent')]]);
  });
});

test("a request's traceparent replaces no record's own, and takes none over the size limit", () => {
  const [request, own] = [traceparentOf(1), traceparentOf(2)];
  const given = (headers?: Record<string, string>, value = '1') =>
    withTraceparent(pack('k', value, 0, headers), request);
  expect(given({ é: 'é' })).toEqual(pack('k', '1', 0, { traceparent: request, é: 'é' }));
  expect(given({ traceparent: own })).toEqual(pack('k', '1', 0, { traceparent: own }));
  expect(given(undefined, '1'.repeat(LIMITS.recordBytes - 1)).headers).toBe('');
});

test('only well-formed, short trace headers travel on', () => {
  const traceparent = traceparentOf(1);
  expect(traceHeadersOf({ traceparent, tracestate: 'a=1', other: 'x' })).toEqual({ traceparent, tracestate: 'a=1' });
  expect(traceHeadersOf({ traceparent, tracestate: 'a'.repeat(513) })).toEqual({ traceparent });
  for (const bad of ['', `${traceparent}\n`, traceparent.toUpperCase(), `00-${'0'.repeat(32)}-${'b'.repeat(16)}-01`])
    expect(traceHeadersOf({ traceparent: bad })).toBeUndefined();
});

test.each([
  ['Bearer the-long-token!', 'Bearer ***!'],
  ['as s3cret%2Fword or s3cret/word', 'as *** or ***'],
  [
    'at redis://:p@ss@host:1/0, https://u:x@host/?a=1&password=y&b=2',
    'at redis://:***@host:1/0, https://u:***@host/?a=1&password=***&b=2',
  ],
  ['http://host:80/a@b and me@example.com', 'http://host:80/a@b and me@example.com'],
])('a log line hides secrets in %s', (text, shown) => {
  expect(hidingSecrets(['the-long-token'], ['postgres://me:s3cret%2Fword@db/app'])(text)).toBe(shown);
});

test("a histogram's text counts each time under every bound that it is within, whatever the labels hold", async () => {
  const property = async (times: number[]) => {
    const histogram = new Histogram();
    for (const tookMs of times) histogram.record(tookMs);
    const text = await prometheusText(samplesOf({ method: 'a"\\\nb' }, { step_duration_seconds: histogram }));
    expect(text).toContain(`deadheat_step_duration_seconds_count{method="a\\"\\\\\\nb"} ${times.length}\n`);
    const buckets = parseMetrics(text).filter(({ name }) => name.endsWith('_bucket'));
    expect(buckets).toHaveLength(13);
    for (const { labels, value } of buckets)
      expect(value).toBe(times.filter((ms) => labels.le === '+Inf' || ms / 1_000 <= Number(labels.le)).length);
  };
  await fc.assert(fc.asyncProperty(fc.array(fc.oneof(fc.nat(30), fc.nat(60_000))), property), seeded);
});

describe('the race feed', () => {
  test('gives the newest attempts of a span of time, and says if it has left any out', () => {
    const count = fc.oneof(fc.nat(50), fc.nat(3 * ATTEMPTS_KEPT));
    const property = (added: number, back: number, shard: number | undefined) => {
      const recent = new RecentAttempts();
      const all = upTo(added).map((endedAt) => ({ endedAt, shard: endedAt % 5 }) as AttemptReport);
      for (const attempt of all) recent.add(attempt);
      const [after, until] = [added - back, added - 3];
      const wanted = all.filter(
        (one) => one.endedAt > after && one.endedAt <= until && (shard ?? one.shard) === one.shard,
      );
      const expected = wanted.filter(({ endedAt }) => endedAt >= added - ATTEMPTS_KEPT).slice(-ATTEMPTS_GIVEN);
      expect(recent.find({ shard, after, until })).toEqual({
        attempts: expected,
        missed: expected.length < wanted.length,
      });
    };
    fc.assert(fc.property(count, count, fc.option(fc.nat(4), { nil: undefined }), property), seeded);
  });

  test("corrects a node's wrong clock, and asks a silent node only once", async () => {
    const asked: string[] = [];
    const gatherer = new RaceGatherer(async ({ id }) => {
      asked.push(id);
      if (id === 'frozen') await new Promise(() => {});
      const now = epochMs() + 3_600_000;
      return { attempts: [AttemptReport.create({ endedAt: now })], until: now, now, missed: false };
    });
    const gather = () => gatherer.gather({ id: 'job' }, [{ id: 'frozen' }, { id: 'ahead' }] as NodeEntry[]);
    const before = Date.now();
    await gather();
    const { lanes, attempts, now } = await gather();
    expect(asked).toEqual(['frozen', 'ahead', 'ahead']);
    expect(lanes.map(({ until }) => until)).toEqual([null, attempts[0]!.endedAt]);
    expect([attempts[0]!.endedAt > before, attempts[0]!.endedAt < now + 20]).toEqual([true, true]);
  });
});
