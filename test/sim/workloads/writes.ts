import { defineQueue } from '../../../packages/sdk/queue.js';
import { all, pickCleaning, pickPlacement, type Workload } from './workload.js';
import { Writers } from './writers.js';

/** Every kind of writer on one queue. */
export const writes: Workload = async (site) => {
  const { random } = site.sim;
  const cleaning = random.chance(0.4) ? pickCleaning(site) : {};
  const queue = defineQueue('events', { ...pickPlacement(site, random.int(1, 2)), ...cleaning });
  const [format] = await site.createQueues([queue]);
  const writers = new Writers(site, format!, !format!.compacted);
  const waits = [writers.plain('producer', 4)];
  if (random.chance(0.5)) waits.push(...writers.idempotent('retrier', 3));
  if (random.chance(0.5)) waits.push(writers.racer('racer-0', 4), writers.racer('racer-1', 4));
  if (random.chance(0.12)) waits.push(writers.crowd('crowd'));
  return { finish: () => all(waits) };
};
