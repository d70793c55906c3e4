import { execFileSync } from 'node:child_process';
import { openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { DescribeQueueRequest, QueueServiceService } from '../../packages/protocol/generated/deadheat/v1/queue.js';
import type { RaceAttempt, RaceFeed } from '../../packages/protocol/race-feed.js';
import { METRICS } from '../../packages/runtime/metrics.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { startCollector } from '../support/otlp-collector.js';
import { findProgram } from '../support/programs.js';
import { tempFolder } from '../support/scratch.js';
import { dashboardQueries, parseMetrics, RULES_FILE } from '../telemetry/prometheus.js';
import { grpc, http, upTo, valuesIn } from './callers.js';
import { countingJob } from './jobs.js';

const promtool = await findProgram('promtool');

const JOB = `import { defineHandler, defineQueue, defineService } from 'deadheat';
const input = defineQueue('in', { partitions: 2 });
const output = defineQueue('out');
console.log('loaded');
export const job = defineHandler({
  name: 'job', inputs: [input], outputs: [output], deadLetter: defineQueue('dead'), retry: { attempts: 2, backoff: 1 },
  async handle({ value, partition }, ctx) {
    if (value.poison) throw new Error('Not ' + value.poison);
    await new Promise((resolve) => setTimeout(resolve, value.say ? 20 : 0));
    if (value.say) console.warn('%s in %d', value.say, partition);
    ctx.emit(output, value);
  },
});
export const greeter = defineService({ name: 'greeter', placement: { total: 1 }, start: () => ({ hi: () => 'hi' }) });`;

let cluster: TestCluster;
let collector: Awaited<ReturnType<typeof startCollector>>;
const logFile = join(tempFolder(), 'log');

beforeAll(async () => {
  collector = await startCollector();
  cluster = await startCluster({
    logFd: openSync(logFile, 'a'),
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_BSP_SCHEDULE_DELAY: '50',
      OTEL_TRACES_SAMPLER: 'always_on',
    },
  });
  await cluster.deploy(JOB);
  await cluster.client.append(
    'in',
    upTo(20).map((n) => ({ key: `k${n}`, value: { n } })),
  );
  await cluster.client.append('in', { value: { poison: 'a private value' } });
  await vi.waitUntil(async () => (await valuesIn(cluster.client, 'dead')).length === 1, 30_000);
});
afterAll(() => cluster?.stop().finally(collector.stop));

const scrape = async () => (await http(cluster.local, 'GET /metrics')).text;

async function total(metric: string, wanted: Record<string, string> = {}) {
  const matching = parseMetrics(await scrape()).filter(
    ({ name, labels }) =>
      name === `deadheat_${metric}` && Object.entries(wanted).every(([label, text]) => labels[label] === text),
  );
  return matching.length === 0 ? undefined : matching.reduce((sum, { value }) => sum + value, 0);
}

describe('the metrics', () => {
  test('count what happened', async () => {
    const job = { deployment: 'job' };
    await expect.poll(() => total('records_processed_total', job)).toBe(21);
    await expect.poll(() => total('dead_letters_total', job)).toBe(1);
    await expect.poll(() => total('records_emitted_total', job)).toBe(21);
    await expect.poll(() => total('record_retries_total', job)).toBeGreaterThan(0);
    await expect.poll(() => total('step_duration_seconds_count', job)).toBe(await total('steps_won_total', job));
    await expect.poll(() => total('queue_appended_total', { queue: 'in' })).toBe(21);
    await expect.poll(() => total('shard_replicas', job)).toBe(4);
    for (const service of ['queue-service', 'state-service'])
      await expect.poll(() => total('store_duration_seconds_sum', { service, operation: 'commit' })).toBeGreaterThan(0);
  });

  test('count calls by method, and tell refusals from errors', async () => {
    const request = DescribeQueueRequest.create({ queue: 'missing' });
    await expect(grpc(cluster.local, QueueServiceService.describeQueue, request)).rejects.toThrow('no queue');
    for (const queue of ['in', 'missing']) await http(cluster.local, `GET /v1/queues/${queue}`);
    const counts = (method: string) =>
      Promise.all(
        ['duration_seconds_count', 'refusals_total', 'errors_total'].map((name) => total(`api_${name}`, { method })),
      );
    await expect.poll(() => counts('QueueService/DescribeQueue')).toEqual([1, 1, 0]);
    await expect.poll(() => counts('GET /v1/queues/:queue')).toEqual([2, 1, 0]);
  });

  test('count what cleaning removes', async () => {
    const { client } = cluster;
    await client.createQueue('table', { cleanup: 'compact', segmentRecords: 5 });
    await client.append(
      'table',
      upTo(11).map((value) => ({ key: 'same', value })),
    );
    await client.cleanQueue('table');
    const removed = 11 - (await client.describeQueue('table')).records;
    expect(removed).toBeGreaterThan(0);
    await expect.poll(() => total('cleaning_removed_records_total', { service: 'queue-service' })).toBe(removed);
  });

  test('show lag in records and seconds, also while nothing runs', async () => {
    const { client } = cluster;
    const idle = { deployment: 'idle' };
    await cluster.deploy(countingJob('idle'));
    await client.pause('idle');
    const before = Date.now();
    await client.append('idle-in', [{ value: 1, timestamp: before - 86_400_000 }, { value: 2 }]);
    await expect.poll(() => total('shard_lag_seconds', idle)).toBeGreaterThan(0.2);
    expect(await total('shard_lag_seconds', idle)).toBeLessThanOrEqual((Date.now() - before) / 1_000);
    await expect.poll(() => total('shard_lag', idle)).toBe(2);
    expect([await total('deployment_active', idle), await total('shard_replicas_wanted', idle)]).toEqual([0, 0]);
    await client.resume('idle');
    await expect.poll(() => total('shard_lag_seconds', idle)).toBe(0);
  });

  test('hold every metric and label that the list, the dashboard and the rules name', async () => {
    await cluster.client.call('greeter', 'hi');
    const series = parseMetrics(await scrape());
    const families = new Set(series.map(({ name }) => name.replace(/^deadheat_|_(bucket|sum|count)$/g, '')));
    // This cluster has no certificate. test/tls looks for that metric.
    const absent = 'tls_certificate_expiry_seconds';
    expect([...families, absent].sort()).toEqual(Object.keys(METRICS).sort());

    const queries = [...dashboardQueries(), readFileSync(RULES_FILE, 'utf8')].join('\n');
    const uses = [...queries.matchAll(/(?:by \(([\w, ]+)\)\s*\((?:\w+\()?)?(deadheat_\w+)/g)];
    expect(uses.length).toBeGreaterThan(40);
    for (const [, by = 'job', metric] of uses.filter(([use]) => !use.endsWith(absent))) {
      const own = series.filter(({ name }) => name === metric).flatMap(({ labels }) => ['job', ...Object.keys(labels)]);
      expect(own, metric).toEqual(expect.arrayContaining(by.split(', ')));
    }
  });

  test.runIf(promtool)('pass promtool, with no series twice', async () => {
    const input = await scrape();
    execFileSync(promtool!, ['check', 'metrics'], { input });
    const series = parseMetrics(input).map(({ name, labels }) => JSON.stringify([name, labels]));
    expect(new Set(series).size).toBe(series.length);
  });
});

describe('the logs', () => {
  const lines = () =>
    readFileSync(logFile, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  test('mark what a handler prints with its shard, replica and trace, after an await too', async () => {
    await cluster.client.append(
      'in',
      upTo(6).map((n) => ({ key: `k${n}`, value: { say: `hello\n"${n}"` } })),
    );
    const said = () => lines().filter(({ msg }) => msg.startsWith('hello\n"'));
    await expect.poll(() => new Set(said().map(({ msg }) => msg)).size).toBe(6);
    expect(new Set(said().map(({ shard }) => shard))).toEqual(new Set([0, 1]));
    for (const line of said()) {
      const shard = Number(line.msg.at(-1));
      expect(line).toMatchObject({ level: 'warn', source: 'user', deployment: 'job', shard, replica: line.node });
      await expect
        .poll(() => collector.spans.find(({ spanId }) => spanId === line.span_id))
        .toMatchObject({ name: 'job attempt', traceId: line.trace_id });
    }
    expect(lines()).toContainEqual(expect.objectContaining({ msg: 'loaded', deployment: 'job', replica: 'runner-2' }));
  });

  test("tell of a failure, and hold neither its record's value nor the token", async () => {
    await cluster.client.append('in', { value: { say: `token ${cluster.local.token}` } });
    await expect
      .poll(lines)
      .toContainEqual(expect.objectContaining({ msg: expect.stringMatching(/^token \*\*\* in/) }));
    expect(lines()).toContainEqual(
      expect.objectContaining({
        deployment: 'job',
        msg: expect.stringContaining('dead-letter'),
        code: 'HANDLER_FAILED',
        trace_id: expect.any(String),
      }),
    );
    for (const kept of [readFileSync(logFile, 'utf8'), JSON.stringify(collector.spans), await scrape()]) {
      expect(kept).not.toContain('a private value');
      expect(kept).not.toContain(cluster.local.token);
    }
  });
});

test("over OTLP, a record's span and its race link to each other", async () => {
  const [traceId, spanId] = ['ab'.repeat(16), 'cd'.repeat(8)];
  await cluster.client.append('in', { value: {}, headers: { traceparent: `00-${traceId}-${spanId}-01` } });
  const processed = () => collector.spans.find((span) => span.traceId === traceId);
  await expect.poll(processed).toMatchObject({ name: 'job process', parentSpanId: spanId });
  const race = () => collector.spans.filter((span) => span.traceId === processed()!.links[0]!.traceId);
  await expect
    .poll(race)
    .toContainEqual(
      expect.objectContaining({ name: 'job attempt', links: [expect.objectContaining({ traceId, spanId })] }),
    );
});

describe('the race feed', () => {
  function watch(name: string) {
    const attempts: RaceAttempt[] = [];
    let after = '';
    const poll = async () => {
      const feed: RaceFeed = (await http(cluster.local, `GET /v1/deployments/${name}/race?after=${after}`)).body;
      after = feed.cursor;
      attempts.push(...feed.attempts);
      const won = attempts.filter(({ outcome }) => outcome === 'won');
      return { ...feed, won, emitted: won.reduce((sum, { emitted }) => sum + emitted, 0) };
    };
    return { attempts, poll };
  }

  test.each([
    ['nobody/race', 404],
    ['job/race?shard=2', 400],
    ['job/race?after=nonsense', 400],
  ])('refuses %s', async (path, status) => {
    expect(await http(cluster.local, `GET /v1/deployments/${path}`)).toMatchObject({ status });
  });

  test('gives each attempt once, and goes on while a runner is frozen', async () => {
    const { client, signal } = cluster;
    await cluster.deploy(countingJob('raced'));
    const { attempts, poll } = watch('raced');
    const send = async (count: number) => {
      for (const value of upTo(count)) await client.append('raced-in', { value }).then(poll);
    };
    await send(20);
    await expect.poll(poll).toMatchObject({ emitted: 20 });
    const { won } = await poll();
    expect(won.map(({ version }) => version).sort((a, b) => a - b)).toEqual(upTo(won.length));
    for (const { readUntil, startedAt, sentAt, endedAt } of won.filter(({ records }) => records > 0))
      expect([readUntil! < sentAt!, startedAt < sentAt!, sentAt! < endedAt]).toEqual([true, true, true]);

    signal('runner-1', 'SIGSTOP');
    onTestFinished(() => void signal('runner-1', 'SIGCONT'));
    const known = attempts.length;
    const answering = ({ lanes }: RaceFeed) => lanes.filter(({ until }) => until !== null).map(({ node }) => node);
    await expect.poll(() => poll().then(answering)).toEqual(['runner-2']);
    await send(5);
    await expect.poll(poll).toMatchObject({ emitted: 25 });
    expect(new Set(attempts.slice(known).map(({ node }) => node))).toEqual(new Set(['runner-2']));
    await expect
      .poll(() => total('records_processed_total', { deployment: 'raced', node: 'runner-2' }))
      .toBeGreaterThanOrEqual(5);

    signal('runner-1', 'SIGCONT');
    await expect.poll(() => poll().then(answering)).toEqual(['runner-1', 'runner-2']);
    expect((await poll()).emitted).toBe(25);
  });
});
