import type { Command } from 'commander';
import type { DeploymentStatus, MoveStatus, Status } from '../../client/status.js';
import { formatMs } from '../../protocol/duration.js';
import { indent, show, table } from '../output.js';
import { blockedShards } from './blocked-description.js';

export function addStatus(program: Command): void {
  program
    .command('status')
    .description('show the nodes, queues and deployments, and anything that is blocked')
    .action(async () => {
      // The gateway alone is asked, so this works while the root is away.
      const { HttpGateway } = await import('../../client/gateway-http.js');
      await show(program.opts().json, await new HttpGateway({}).status(), describeStatus);
    });
}

function describeStatus(status: Status): string {
  const { nodes, queues, deployments, moves = [], failures, problems } = status;
  const deadLetters = deadLetterRows(status);
  const watermarks = deployments.flatMap(watermarkRows);
  const nodeRows = nodes.map(({ id, service, pid, address, url, up }) => [
    id,
    service,
    String(pid),
    address,
    up ? 'up' : 'DOWN',
    url ?? '',
  ]);
  const queueRows = queues.map(({ name, partitions, records, backends }) => [
    name,
    partitions,
    records,
    backends.join(', '),
  ]);
  const troubles = [
    ...problems,
    ...nodes.flatMap((node) => node.problems.map((problem) => `${node.id}: ${problem}`)),
    ...queues.flatMap(({ name, stuckHolds }) =>
      stuckHolds.map(
        (hold) =>
          `Cleaning of queue ${name}, partition ${hold.partition}, is held back by ${hold.name}, stuck at offset ${hold.offset} for ${formatMs(hold.idleMs)}.`,
      ),
    ),
    ...deployments.flatMap(blockedShards),
    ...failures.map(({ names, message }) => `The last deployment of ${names.join(', ')} failed:\n${indent(message)}`),
  ];
  const racers = deployments.filter(({ kind }) => kind !== 'service');
  const services = deployments.filter(({ kind }) => kind === 'service');
  return [
    table(['NODE', 'SERVICE', 'PID', 'GRPC', 'STATE', 'HTTP'], nodeRows),
    queues.length > 0 ? table(['QUEUE', 'PARTITIONS', 'RECORDS', 'BACKENDS'], queueRows) : 'No queues.',
    ...(deployments.length === 0 ? ['Nothing is deployed.'] : []),
    ...(racers.length > 0
      ? [table(['DEPLOYMENT', 'SHARD', 'STATE', 'STORE', 'LAG', 'STEPS WON'], racers.flatMap(shardRows))]
      : []),
    ...(services.length > 0
      ? [table(['SERVICE', 'VERSION', 'STATE', 'CALLS', 'ERRORS', 'RESTARTS', 'INSTANCES'], services.map(serviceRow))]
      : []),
    ...(watermarks.length > 0 ? [table(['EVENT TIME OF', 'SHARD', 'WATERMARK'], watermarks)] : []),
    ...(deadLetters.length > 0 ? [table(['DEAD-LETTER QUEUE', 'RECORDS', 'FROM'], deadLetters)] : []),
    ...(moves.length > 0 ? [table(['MOVING', 'SHARD', 'FROM', 'TO', 'RECORDS COPIED'], moves.map(moveRow))] : []),
    ...troubles,
  ].join('\n\n');
}

function serviceRow({ name, version, phase, paused, instances, workers }: DeploymentStatus): (string | number)[] {
  const ready = instances.filter((instance) => instance.ready);
  const state = phase !== 'running' ? phase : paused ? 'paused' : ready.length > 0 ? 'running' : 'starting';
  const methods = workers.flatMap((worker) => worker.methods);
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  const counts = [
    methods.map(({ calls }) => calls),
    methods.map(({ errors }) => errors),
    workers.map(({ restarts }) => restarts),
  ];
  return [
    name,
    version,
    state,
    ...counts.map(sum),
    ready
      .map(({ node }) => node)
      .sort()
      .join(', '),
  ];
}

function moveRow({
  kind,
  name,
  shard,
  from,
  to,
  calledOff,
  copiedRecords,
  records,
}: MoveStatus): (string | number | null)[] {
  const progress = records === null ? null : `${copiedRecords} of ${records}`;
  return [`${kind} ${name}`, shard, from, to, calledOff ? 'being called off' : progress];
}

function shardRows({ kind, name, phase, paused, shards }: DeploymentStatus): (string | number | null)[][] {
  if (phase !== 'running' || paused) return [[`${kind} ${name}`, '', paused ? 'paused' : phase, '', '', '']];
  return shards.map(({ shard, store, lag, replicas }) => {
    const up = replicas.filter((replica) => replica.up);
    const state = up.length === 0 ? 'starting' : up.every(({ blocked }) => blocked) ? 'BLOCKED' : 'running';
    return [
      `${kind} ${name}`,
      shard,
      state,
      store,
      lag,
      replicas.map(({ node, up, won }) => `${node} ${up ? won : '?'}`).join(', '),
    ];
  });
}

/** A window that waits for a silent input has no lag, so only this shows why it writes nothing. */
function watermarkRows({ name, shards }: DeploymentStatus): (string | number)[][] {
  return shards.flatMap(({ shard, watermark, replicas }) => {
    if (watermark === undefined || !replicas.some(({ up }) => up)) return [];
    const waiting = 'none: an input has sent nothing yet (see idleAfter)';
    return [[name, shard, watermark === null ? waiting : (new Date(watermark).toJSON() ?? watermark)]];
  });
}

function deadLetterRows({ queues, deployments }: Status): (string | number | null)[][] {
  return queues.flatMap(({ name, records }) => {
    const writers = deployments.filter(({ deadLetter }) => deadLetter === name);
    return writers.length > 0 ? [[name, records, writers.map((writer) => writer.name).join(', ')]] : [];
  });
}
