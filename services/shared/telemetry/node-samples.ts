import type { Cluster } from '../../../packages/client/cluster.js';
import type { Cleaner } from '../../../packages/log/cleaner/cleaner.js';
import type { ReportResponse } from '../../../packages/protocol/generated/deadheat/v1/grid.js';
import type { Sample } from '../../../packages/protocol/generated/deadheat/v1/telemetry.js';
import { capacity } from '../../../packages/runtime/capacity.js';
import { type Labels, samplesOf } from '../../../packages/runtime/metrics.js';

export function processSamples(): Sample[] {
  const { user, system } = process.cpuUsage();
  return [
    ...samplesOf(
      {},
      { process_cpu_seconds_total: (user + system) / 1e6, process_resident_bytes: process.memoryUsage.rss() },
    ),
    ...Object.entries(capacity).flatMap(([limit, { used, max, refusals }]) =>
      samplesOf({ limit }, { capacity_used_ratio: used / max, capacity_refusals_total: refusals }),
    ),
  ];
}

/** Of the calling thread, and its way into the cluster. */
export function threadSamples(labels: Labels, cluster: Cluster | undefined): Sample[] {
  return samplesOf(labels, {
    thread_busy_seconds_total: performance.eventLoopUtilization().active / 1_000,
    requests_hedged_total: cluster?.logs.counts.hedged,
    requests_retried_total: cluster?.logs.counts.retried,
  });
}

export function cleaningSamples(labels: Labels, { counts }: Cleaner): Sample[] {
  return samplesOf(labels, {
    cleaning_passes_total: counts.passes,
    cleaning_failures_total: counts.failures,
    cleaning_removed_records_total: counts.records,
    cleaning_removed_bytes_total: counts.bytes,
  });
}

/** The counts that `status` shows too. */
export function reportSamples({ node, replicas, workers, problems }: ReportResponse): Sample[] {
  return [
    ...samplesOf({}, { node_problems: problems.length }),
    ...replicas.flatMap(({ deployment, shard, won, lost, blocked, stateBytes, timers, watermark = Number.NaN }) =>
      samplesOf(
        { deployment, shard },
        {
          steps_won_total: won,
          steps_lost_total: lost,
          replica_blocked: !!blocked,
          replica_state_bytes: stateBytes,
          replica_timers: timers,
          replica_watermark_seconds: Number.isFinite(watermark) ? watermark / 1_000 : null,
        },
      ),
    ),
    ...workers.flatMap(({ deployment, restarts }) => samplesOf({ deployment }, { worker_restarts_total: restarts })),
    ...workers.flatMap(({ deployment, methods }) =>
      methods.flatMap(({ name, calls, errors, totalMs }) =>
        samplesOf(
          { deployment, node, method: name },
          { service_calls_total: calls, service_errors_total: errors, service_call_seconds_total: totalMs / 1_000 },
        ),
      ),
    ),
  ];
}
