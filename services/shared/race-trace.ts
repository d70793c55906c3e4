import { SpanStatusCode } from '@opentelemetry/api';
import type { DeploymentEntry } from '../../packages/client/catalog-entries.js';
import type { AttemptEvent } from '../../packages/engine/shard.js';
import type { Tracing } from '../../packages/runtime/tracing.js';

/** Twins name the same shard and version, so all their attempts at one step land in one trace. */
export function traceAttempt(
  tracing: Tracing,
  deployment: DeploymentEntry,
  node: string,
  shard: number,
  event: AttemptEvent,
): void {
  const { version, outcome, records, startedAt, sentAt, endedAt } = event;
  const epochMs = (elapsed: number): number => performance.timeOrigin + elapsed;
  const attributes = {
    'deadheat.deployment': deployment.name,
    'deadheat.generation': deployment.generation,
    'deadheat.shard': shard,
    'deadheat.version': version,
    'deadheat.replica': node,
    'deadheat.outcome': outcome,
    'deadheat.records': records,
  };
  const startTime = epochMs(startedAt);
  const attempt = tracing.startRoot(`${deployment.id} ${shard} ${version}`, `${deployment.name} attempt`, {
    startTime,
    attributes,
  });
  tracing.startChild(attempt, 'compute', { startTime }).end(epochMs(sentAt ?? endedAt));
  if (sentAt !== undefined) tracing.startChild(attempt, 'commit', { startTime: epochMs(sentAt) }).end(epochMs(endedAt));
  if (outcome === 'failed') attempt.setStatus({ code: SpanStatusCode.ERROR });
  attempt.end(epochMs(endedAt));
}
