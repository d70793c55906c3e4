import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { METRICS } from '../../packages/runtime/metrics.js';
import { packageFile } from '../../packages/runtime/package-files.js';
import { findProgram, run } from '../support/programs.js';
import { tempFolder } from '../support/scratch.js';
import { dashboardQueries, RULES_FILE } from './prometheus.js';

const promtool = await findProgram('promtool');
const alerts = [...readFileSync(RULES_FILE, 'utf8').matchAll(/alert: (\w+)/g)].map(([, name]) => name!);

/** JSON is YAML too. */
function fileWith(content: object) {
  const file = join(tempFolder(), 'file.yml');
  writeFileSync(file, JSON.stringify(content));
  return file;
}

/** Each series' first value, and what it gains in a minute. */
type Cluster = Record<string, [first: number, gain?: number]>;

const HEALTHY: Cluster = {
  node_up: [1],
  deployment_active: [1],
  shard_replicas: [2],
  shard_replicas_wanted: [2],
  shard_lag_seconds: [1],
  service_instances: [1],
  'replica_blocked node="a"': [0],
  'replica_blocked node="b"': [0],
  dead_letters_total: [5],
  worker_restarts_total: [5],
  store_errors_total: [5],
  cleaning_failures_total: [5],
  queue_stuck_holds: [0],
  tls_certificate_expiry_seconds: [30 * 86_400],
  'store_duration_seconds_bucket operation="commit",le="0.25"': [0, 100],
  'store_duration_seconds_bucket operation="commit",le="1"': [0, 100],
  'store_duration_seconds_bucket operation="commit",le="+Inf"': [0, 100],
};

const PAUSED: Cluster = {
  deployment_active: [0],
  shard_replicas: [0],
  shard_replicas_wanted: [0],
  shard_lag_seconds: [0, 60],
  service_instances: [0],
};

const FAULTS: Record<string, Cluster | undefined> = {
  DeadheatShardStopped: { shard_replicas: [0] },
  DeadheatShardShortOfReplicas: { shard_replicas: [1] },
  DeadheatShardBlocked: { 'replica_blocked node="a"': [1], 'replica_blocked node="b"': [1] },
  DeadheatLagging: { shard_lag_seconds: [0, 30] },
  DeadheatDeadLetters: { dead_letters_total: [0, 1] },
  DeadheatWorkerCrashing: { worker_restarts_total: [0, 1] },
  DeadheatServiceDown: { service_instances: [0] },
  DeadheatNoGateway: undefined,
  DeadheatNodeDown: { node_up: [0] },
  DeadheatStoreFailing: { store_errors_total: [0, 1] },
  DeadheatStoreSlow: { 'store_duration_seconds_bucket operation="commit",le="0.25"': [0, 50] },
  DeadheatCleaningFailing: { cleaning_failures_total: [0, 1] },
  DeadheatCleaningHeldBack: { queue_stuck_holds: [1] },
  DeadheatCertificateExpiring: { tls_certificate_expiry_seconds: [86_400] },
};

/** Seventy minutes of a cluster, as two gateways report it. */
function story(changes: Cluster | undefined, alert?: string) {
  const input_series = Object.entries(changes ? { ...HEALTHY, ...changes } : {}).flatMap(([key, [first, gain = 0]]) => {
    const [metric, labels = ''] = key.split(' ');
    return ['one', 'two'].map((gateway) => ({
      series: `deadheat_${metric}{job="deadheat",instance="${gateway}",${labels}}`,
      values: `${first}+${gain}x70`,
    }));
  });
  const exp_samples = alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [];
  const expr = 'count by (alertname) (ALERTS{alertstate="firing"})';
  return { interval: '1m', input_series, promql_expr_test: [{ expr, eval_time: '70m', exp_samples }] };
}

describe.runIf(promtool)('promtool', () => {
  test("accepts the rules, and the dashboard's queries", async () => {
    const rules = dashboardQueries().map((query, index) => ({
      record: `query${index}`,
      expr: query.replaceAll('$__rate_interval', '1m'),
    }));
    const { stdout } = await run(promtool!, [
      'check',
      'rules',
      RULES_FILE,
      fileWith({ groups: [{ name: 'all', rules }] }),
    ]);
    expect(stdout.match(/SUCCESS: \d+/g)).toEqual([`SUCCESS: ${alerts.length}`, `SUCCESS: ${rules.length}`]);
  });

  test('sees each fault raise its own alert, and none from a healthy or paused job or one failing twin', async () => {
    expect(Object.keys(FAULTS)).toEqual(alerts);
    const quiet = [{}, PAUSED, { 'replica_blocked node="a"': [1] } as Cluster].map((changes) => story(changes));
    const tests = [...quiet, ...alerts.map((alert) => story(FAULTS[alert], alert))];
    const { stdout } = await run(promtool!, ['test', 'rules', fileWith({ rule_files: [RULES_FILE], tests })]);
    expect(stdout).toContain('SUCCESS');
  });
});

test('the docs explain every metric and alert', () => {
  const docs = readFileSync(packageFile('docs/monitoring.md'), 'utf8');
  expect([...Object.keys(METRICS), ...alerts].filter((name) => !docs.includes(`\`${name}\``))).toEqual([]);
});
