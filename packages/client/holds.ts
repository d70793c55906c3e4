import type { Hold, HoldChange, LogInfo, LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { Logs } from './logs.js';

/** Checked after the log's epoch is read, so that a slow caller can't act on a wish that has since been withdrawn. */
export type StillWanted = () => Promise<boolean>;

const always: StillWanted = async () => true;

export function holdIn(info: LogInfo, name: string): Hold | undefined {
  return info.holds.find((hold) => hold.name === name);
}

/** Gives the hold as it stands, which is where it was if it existed. */
export function takeHold(
  logs: Logs,
  log: LogRef,
  name: string,
  from: 'earliest' | 'latest',
  wanted = always,
): Promise<Hold | undefined> {
  const take = (info: LogInfo): HoldChange['change'] =>
    holdIn(info, name) ? undefined : { $case: 'take', value: from === 'latest' ? info.end : 0 };
  return changeUntilSettled(logs, log, name, take, wanted);
}

export async function releaseHold(logs: Logs, log: LogRef, name: string, wanted = always): Promise<void> {
  let first = true;
  const release = (info: LogInfo): HoldChange['change'] => {
    // Releasing an absent hold still ends the epoch, which stops a take that is on its way.
    const needed = first || holdIn(info, name);
    first = false;
    return needed ? { $case: 'release', value: {} } : undefined;
  };
  await changeUntilSettled(logs, log, name, release, wanted);
}

export async function changeUntilSettled(
  logs: Logs,
  log: LogRef,
  name: string,
  nextChange: (info: LogInfo) => HoldChange['change'],
  wanted = always,
): Promise<Hold | undefined> {
  let info = await logs.call(log, 'describe', {});
  for (let change = nextChange(info); change && (await wanted()); change = nextChange(info)) {
    info = await logs.call(log, 'hold', { name, epoch: info.holdEpoch, change });
  }
  return holdIn(info, name);
}
