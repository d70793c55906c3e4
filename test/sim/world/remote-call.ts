import { DeadheatError } from '../../../packages/protocol/errors.js';
import type { Process } from './process.js';
import type { Simulation } from './simulation.js';

/** How a call fails: having done nothing, having done its work, or with its work still to come. */
export type Mishap = 'before' | 'after' | 'late';

export function pickMishap({ random, faults }: Simulation, caller: Process): Mishap | undefined {
  if (caller.cutOff) return 'before';
  return random.chance(faults.failCall) ? random.pick(['before', 'after', 'late']) : undefined;
}

/** A call to a store or a database, which does its work at one instant between the request and the reply. */
export function remoteCall<T>(sim: Simulation, caller: Process, work: () => T, mishap: Mishap | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const arrive = () => {
      if (mishap === 'late') sim.holdBack(work);
      if (mishap === 'after') work();
      const result = mishap ? undefined : work();
      const fail = () => reject(new DeadheatError('STORE_UNAVAILABLE', 'The store did not answer.'));
      sim.carry(() => caller.run(mishap ? fail : () => resolve(result as T)));
    };
    caller.run(() => sim.carry(arrive));
  });
}

export function remoteCommit<T>(sim: Simulation, caller: Process, work: () => T, mishap: Mishap | undefined) {
  sim.atCommit(caller);
  const commit = () => {
    const result = work();
    sim.atCommit(caller);
    return result;
  };
  return remoteCall(sim, caller, commit, mishap);
}
