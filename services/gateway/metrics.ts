import type { Status } from '../../packages/client/status.js';

type Sample = [labels: Record<string, string | number>, value: number | boolean | null];

/** The status in Prometheus's text format. */
export function metricsOf({ nodes, queues, deployments }: Status): string {
  const shards = deployments.flatMap(({ name, shards }) =>
    shards.map((shard) => ({ ...shard, labels: { deployment: name, shard: shard.shard } })),
  );
  const replicas = shards.flatMap(({ labels, replicas }) =>
    replicas.filter(({ up }) => up).map((replica) => ({ ...replica, labels: { ...labels, node: replica.node } })),
  );
  const workers = deployments.flatMap(({ name, workers }) =>
    workers.map((worker) => ({ ...worker, labels: { deployment: name, node: worker.node } })),
  );
  const methods = workers.flatMap(({ labels, methods }) =>
    methods.map((method) => ({ ...method, labels: { ...labels, method: method.name } })),
  );
  const services = deployments.filter(({ kind }) => kind === 'service');
  return [
    family(
      'service_instances',
      'gauge',
      'Instances that take calls.',
      services.map(({ name, instances }) => [{ deployment: name }, instances.filter(({ ready }) => ready).length]),
    ),
    family(
      'service_calls_total',
      'counter',
      'Calls that ran.',
      methods.map(({ labels, calls }) => [labels, calls]),
    ),
    family(
      'service_errors_total',
      'counter',
      'Calls that threw or crashed.',
      methods.map(({ labels, errors }) => [labels, errors]),
    ),
    family(
      'service_call_seconds_total',
      'counter',
      'The time that those calls took.',
      methods.map(({ labels, totalMs }) => [labels, totalMs / 1_000]),
    ),
    family(
      'worker_restarts_total',
      'counter',
      "Failures of a deployment's worker.",
      workers.map(({ labels, restarts }) => [labels, restarts]),
    ),
    family(
      'node_up',
      'gauge',
      'Whether the node answers.',
      nodes.map(({ id, service, up }) => [{ node: id, service }, up]),
    ),
    family(
      'queue_records',
      'gauge',
      'Records in the queue.',
      queues.map(({ name, records }) => [{ queue: name }, records]),
    ),
    family(
      'shard_lag',
      'gauge',
      'Input offsets that no step has reached.',
      shards.map(({ labels, lag }) => [labels, lag]),
    ),
    family(
      'steps_won_total',
      'counter',
      'Steps that the replica committed.',
      replicas.map(({ labels, won }) => [labels, won]),
    ),
    family(
      'steps_lost_total',
      'counter',
      'Steps that a twin committed first.',
      replicas.map(({ labels, lost }) => [labels, lost]),
    ),
    family(
      'replica_blocked',
      'gauge',
      'Whether the replica keeps failing.',
      replicas.map(({ labels, blocked }) => [labels, !!blocked]),
    ),
  ].join('');
}

function family(shortName: string, type: string, help: string, samples: Sample[]): string {
  const name = `deadheat_${shortName}`;
  const lines = samples.flatMap(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}=${JSON.stringify(String(text))}`);
    return value === null ? [] : `${name}{${pairs.join()}} ${Number(value)}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join('')}`;
}
