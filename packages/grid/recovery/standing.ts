import { type DeploymentEntry, stateLogs } from '../../client/catalog-entries.js';
import type { Logs } from '../../client/logs.js';
import { readRegisterValue } from '../../client/register.js';
import type { SinkPosition } from '../../engine/sink-database.js';
import { decodeStep } from '../../engine/step-register.js';
import { DeadheatError, hasCode } from '../../protocol/errors.js';
import type { Cursor } from '../../protocol/generated/deadheat/v1/log.js';
import { Step } from '../../protocol/generated/deadheat/v1/stored.js';
import type { Twin } from '../progress.js';

/** A shard's last step, as its store has it. */
export interface Standing {
  readonly step: Step;
  /** The end of its register. Absent for a sink. */
  readonly at?: Cursor;
}

/** For a log that is younger than the backup. */
export function unlessMissing<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error) => (hasCode(error, 'LOG_NOT_FOUND') ? undefined : Promise.reject(error)));
}

export async function standingOf(
  logs: Logs,
  deployment: DeploymentEntry,
  shard: number,
  twins: readonly Twin[],
): Promise<Standing> {
  const register = stateLogs(deployment)[shard];
  if (!register) return { step: sinkStep(deployment, shard, twins) };
  const { cursor, value } = (await unlessMissing(readRegisterValue(logs, register))) ?? { cursor: { offset: 0 } };
  return { step: decodeStep(value), at: cursor };
}

/** A replica that is failing looks at the database again and again, while an idle one may have an old position. */
function sinkStep({ name }: DeploymentEntry, shard: number, twins: readonly Twin[]): Step {
  const reports = twins.flatMap(({ report }) => (report?.position ? report : []));
  const failing = reports.filter(({ blocked }) => blocked);
  const [position] = (failing.length > 0 ? failing : reports)
    .map((report): SinkPosition => JSON.parse(report.position!))
    .sort((a, b) => b.version - a.version);
  if (!position) {
    const cause = `No replica of ${name} has read the position of shard ${shard} from its database.`;
    throw new DeadheatError('NOT_RUNNING', `${cause} Resume it, or see why it doesn't run with \`deadheat status\`.`);
  }
  const { generation, cursors, directive, sequences = {}, outbox = [] } = position;
  const batches = outbox.map(({ log, batch }) => ({ log, batch: Buffer.from(batch, 'base64') }));
  return { ...Step.create(), generation, cursors, directive, sequences, outbox: batches };
}
