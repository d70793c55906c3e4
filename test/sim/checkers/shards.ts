import type { Host } from '../../../packages/grid/host.js';
import { Step } from '../../../packages/protocol/generated/deadheat/v1/stored.js';
import type { Process } from '../world/process.js';
import type { Simulation } from '../world/simulation.js';
import type { History } from './ledger.js';

const ALARMS = new Set(['INTERNAL', 'CORRUPT', 'STORE_ROLLED_BACK']);

/** A shard may be blocked by an outage or by its handler, but must not halt over damage that never happened. */
export function watchForFalseAlarms(sim: Simulation, process: Process, host: Host): void {
  if (sim.damaged) return;
  for (const { deployment, blocked } of host.reports()) {
    sim.check(!blocked || !ALARMS.has(blocked.code), () => `${deployment} is blocked: ${JSON.stringify(blocked)}`);
  }
  process.after(Math.max(sim.stormMs, sim.now) / 8, () => watchForFalseAlarms(sim, process, host));
}

export function lastStepOf({ records }: History): Step {
  return Step.decode(Buffer.from(records.findLast(({ key }) => key === '')?.value ?? '', 'latin1'));
}
