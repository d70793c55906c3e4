import { stateLogs } from '../../../packages/client/catalog-entries.js';
import { sleep } from '../../../packages/protocol/lifetime.js';
import { lastStepOf, watchForFalseAlarms } from '../checkers/shards.js';
import { hostOn, install } from '../world/deployment.js';
import { Chain } from './chain.js';
import { all, pickRegisterPolicy, type Workload } from './workload.js';

/** Replicas of the chain race. Old code is never told to stop when new code arrives, so only the fence stops it. */
export const pipeline: Workload = async (site) => {
  const { sim } = site;
  const { random } = sim;
  const chain = new Chain(site, 0.35);
  await chain.create();
  if (chain.copies) await site.createQueues([chain.copies]);
  const policy = pickRegisterPolicy(site, 0.4);
  const deployments = await Promise.all(
    chain.definitions(1, site.services[0]!.role.process).map((definition) => install(site, definition, policy)),
  );
  const releasedAt = random.chance(0.3) ? [0, sim.now + random.next() * sim.stormMs] : [0];

  const runners = Array.from({ length: random.pick([1, 2, 2, 2, 3]) }, (_, runner) =>
    site.spawn(`runner-${runner}`, async (cluster, process) => {
      for (const [earlier, at] of releasedAt.entries()) {
        const generation = earlier + 1;
        await sleep(process, at - sim.now + (earlier * random.next() * sim.stormMs) / 4);
        for (const [index, definition] of chain.definitions(generation, process).entries()) {
          const deployment = { ...deployments[index]!, generation };
          const host = hostOn(site, cluster, process, definition, deployment);
          host.run([...deployment.shards.keys()], {});
          watchForFalseAlarms(sim, process, host);
        }
      }
    }),
  );
  const waits = chain.feed();
  const registers = deployments.flatMap(stateLogs).map(({ id }) => site.ledger.of(id));
  return {
    async finish() {
      // Whichever replica is left must be able to finish alone, however far behind it is.
      if (runners.length > 1 && random.chance(0.5)) random.pick(runners).retire();
      await all(waits);
      await chain.drained();
      await sim.until('the newest code has every shard', () =>
        registers.every((register) => lastStepOf(register).generation === releasedAt.length),
      );
    },
    verify: () => chain.verify((name) => name),
  };
};
