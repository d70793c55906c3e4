import type { Sample } from '../protocol/generated/deadheat/v1/telemetry.js';

/** What each metric means. A name that ends in `_total` is a counter's, and one in `_duration_seconds` a histogram's. */
export const METRICS = {
  node_up: 'Whether the node answers.',
  queue_records: 'Records in the queue.',
  queue_bytes: 'The size of those records.',
  queue_appended_total: 'Offsets that the queue has given out.',
  queue_stuck_holds: 'Readers of its partitions that keep them from being cleaned, and are not moving.',
  deployment_active: 'Whether it should be running: 0 if it is paused or undeployed.',
  shard_lag: 'Input offsets that no step has reached.',
  shard_lag_seconds: 'How long the oldest of those has been stored.',
  shard_replicas: 'Replicas that are running.',
  shard_replicas_wanted: 'Replicas that it asks for, or 0 while it is not active.',
  service_instances: 'Instances that take calls.',

  steps_won_total: 'Steps that the replica committed.',
  steps_lost_total: 'Steps that a twin committed first.',
  steps_failed_total: 'Attempts that ended in an error.',
  records_processed_total: 'Input records in the steps that the replica committed.',
  records_emitted_total: 'Output records in those steps.',
  record_retries_total: 'Failures of a record that left it to be tried again.',
  dead_letters_total: 'Records that the replica committed as dead letters.',
  replica_blocked: 'Whether the replica keeps failing.',
  replica_state_bytes: "The size of a handler's state in the shard.",
  replica_timers: 'Timers that are set in it.',
  replica_watermark_seconds: 'How far its event time has come, since the epoch.',
  step_duration_seconds: 'From the start of a step that won to its commit.',
  commit_duration_seconds: "The part of that which went on the swap, or on a sink's transaction.",
  worker_restarts_total: "Failures of a deployment's worker.",
  service_calls_total: 'Calls that ran.',
  service_errors_total: 'Calls that threw or crashed.',
  service_call_seconds_total: 'The time that those calls took.',

  log_requests_total: 'Requests that a queue-service or state-service took.',
  log_received_bytes_total: 'The batches in those requests.',
  store_duration_seconds: 'How long the store took to commit or read.',
  store_conflicts_total: 'Commits that the store refused because a twin had written first.',
  store_errors_total: 'Commits and reads that failed.',
  cleaning_passes_total: "The cleaner's finished passes.",
  cleaning_failures_total: 'Its failures, which it tries again.',
  cleaning_removed_records_total: 'Records that retention and compaction removed.',
  cleaning_removed_bytes_total: 'The size of those records.',

  api_duration_seconds: 'How long calls to the HTTP and plain gRPC APIs took.',
  api_refusals_total: "Those that failed by the caller's fault.",
  api_errors_total: 'Those that failed otherwise.',

  node_problems: 'Pieces of background work that are failing.',
  tls_certificate_expiry_seconds: "When the node's certificate expires, since the epoch.",
  requests_hedged_total: "Requests that were slow, and also went to a service's twin.",
  requests_retried_total: 'Requests to a service that failed and were sent again.',
  thread_busy_seconds_total: "The time that the node's main thread, or a deployment's worker, was not idle.",
  capacity_used_ratio: "How much of one of the process's limits is in use.",
  capacity_refusals_total: 'Calls that were refused or cut off at that limit.',
  process_cpu_seconds_total: 'User and system time.',
  process_resident_bytes: 'Memory in use.',
} as const;

export type Metric = keyof typeof METRICS;
export type Labels = Readonly<Record<string, string | number>>;

/** The upper bounds of every histogram's buckets but the last. */
export const BUCKET_SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30];

/** Recording is two additions. Names and labels come in only when somebody asks. */
export class Histogram {
  seconds = 0;
  readonly buckets: number[] = new Array(BUCKET_SECONDS.length + 1).fill(0);

  record(tookMs: number): void {
    const seconds = tookMs / 1_000;
    let bucket = 0;
    while (bucket < BUCKET_SECONDS.length && seconds > BUCKET_SECONDS[bucket]!) bucket++;
    this.buckets[bucket]!++;
    this.seconds += seconds;
  }
}

/** A value that is not known gives no sample. */
export function samplesOf(
  given: Labels,
  values: Partial<Record<Metric, number | boolean | Histogram | null>>,
): Sample[] {
  const labels = Object.fromEntries(Object.entries(given).map(([name, text]) => [name, String(text)]));
  return Object.entries(values).flatMap(([metric, value]) => {
    if (value instanceof Histogram) return { metric, labels, value: value.seconds, buckets: [...value.buckets] };
    return value === null || value === undefined ? [] : { metric, labels, value: Number(value), buckets: [] };
  });
}
