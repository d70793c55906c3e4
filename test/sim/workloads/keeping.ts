import { keyStatesOf } from '../../../packages/client/handler-state.js';
import type { Definition } from '../../../packages/grid/manifest.js';
import { type Context, defineHandler } from '../../../packages/sdk/handler.js';
import { defineQueue } from '../../../packages/sdk/queue.js';
import { type Deed, Diary, describe, MAP_NAMES, migrated, type Page, TIMER_NAMES } from '../checkers/diary.js';
import { tableOf } from '../checkers/stored.js';
import { enlist } from '../world/deployment.js';
import type { Process } from '../world/process.js';
import type { Random } from '../world/random.js';
import { feed, sometimesLater, startRacers } from './racers.js';
import { pickPlacement, pickRegisterPolicy, type Workload } from './workload.js';

/** A handler does random things to its state, maps and timers, through a migration and under a time to live. */
export const keeping: Workload = async (site) => {
  const { sim } = site;
  const { random } = sim;
  const [input, output] = ['input', 'output'].map((name) => defineQueue(name, pickPlacement(site, 1)));
  const formats = await site.createQueues([input!, output!]);
  const stateTtl = random.chance(0.3) ? Math.ceil(random.span(1, sim.stormMs)) : undefined;
  const [inputs, outputs] = formats.map((format) => site.historiesOf(format)[0]!);
  const diary = new Diary(sim, inputs!, outputs!, stateTtl ?? Infinity);
  const [asyncShare, concurrency, hedge] = [random.pick([0, 0.4]), random.pick([1, 3]), random.pick([0, 0, 5])];

  const load = (release: number, process: Process) => {
    const run = (cause: Page['cause'], ctx: Context<string | undefined>) => {
      const maps = MAP_NAMES.map(
        (name) => new Map([...ctx.map<number[], number>(name)].map(([key, [value]]) => [key, value!])),
      );
      const found = describe({ state: ctx.state, maps, timers: TIMER_NAMES.map((name) => ctx.timers.get(name)) });
      // Timers set others ever more rarely, so the run ends.
      const deeds = pickDeeds(
        random,
        'offset' in cause ? 4 : 1,
        () => ctx.now + Math.floor(random.span(1, sim.stormMs)) - 2,
      );
      for (const deed of deeds) carryOut(deed, ctx);
      return sometimesLater(site, process, asyncShare, () => {
        if (random.chance(sim.faults.handlerThrows)) throw new Error('The handler fails halfway.');
        ctx.emit(output!, { cause, now: ctx.now, version: release - 1, found, deeds } satisfies Page);
      });
    };
    const handler = defineHandler({
      ...{ name: 'keeper', inputs: [input!], outputs: [output!], timeout: '200ms', concurrency, hedge, stateTtl },
      state: (): string | undefined => undefined,
      stateVersion: release - 1,
      migrate: migrated,
      handle: ({ offset }, ctx) => run({ offset }, ctx),
      onTimer: run,
    });
    return [handler as Definition];
  };

  const deployments = await enlist(site, load(1, site.services[0]!.role.process), pickRegisterPolicy(site, 0.4));
  // Old code halts if it meets a generation that the catalog doesn't know.
  await site.admin.catalog.update((edit) => {
    for (const one of deployments) edit.set('deployment', one.name, { ...one, generation: 2 });
  });
  const thinOut = startRacers(
    site,
    deployments,
    load,
    random.chance(0.5) ? [0, sim.now + random.next() * sim.stormMs] : [0],
  );
  const fed = feed(site, formats[0]!, 6, () => ({ key: random.pick(['a', 'b', 'c']), value: 0 }));
  const entries = () => {
    const table = tableOf(site.ledger.of('keeper.0').records) as Map<string, string>;
    table.delete('');
    return table;
  };
  return {
    async finish() {
      thinOut();
      await fed();
      // A clock that ran ahead has taken the shard's time with it.
      sim.skippedMs += 2 * sim.skewMsMax;
    },
    async verify() {
      await sim.until('every record is handled, and every timer has fired', () => diary.complete);
      await sim.until('cleared maps are swept', () => ![...entries().keys()].some((key) => key.endsWith('!')));
      if (stateTtl === undefined) diary.checkState(keyStatesOf(entries()));
      else await sim.until('every key has expired', () => entries().size === 0);
    },
  };
};

function pickDeeds(random: Random, most: number, aTime: () => number): Deed[] {
  return Array.from({ length: random.int(0, most) }).flatMap((): Deed[] => {
    const [map, key, timer] = [random.pick(MAP_NAMES), random.int(0, 5), random.pick(TIMER_NAMES)];
    if (random.chance(0.1)) return Array.from({ length: 20 }, (_, index) => ['set', map, index, key]);
    return [
      random.pick<Deed>([
        ['state', random.id()],
        ['clear'],
        ['set', map, key, random.int(0, 99)],
        ['bump', map, key],
        ['delete', map, key],
        ['empty', map],
        ['arm', timer, aTime()],
        ['arm', timer, aTime()],
        ['disarm', timer],
      ]),
    ];
  });
}

function carryOut(deed: Deed, ctx: Context<string | undefined>): void {
  if (deed[0] === 'state') ctx.state = deed[1];
  else if (deed[0] === 'clear') ctx.clear();
  else if (deed[0] === 'set') ctx.map(deed[1]).set(deed[2], [deed[3]]);
  else if (deed[0] === 'bump') (ctx.map<number[]>(deed[1]).get(deed[2]) ?? [0])[0]!++;
  else if (deed[0] === 'delete') ctx.map(deed[1]).delete(deed[2]);
  else if (deed[0] === 'empty') ctx.map(deed[1]).clear();
  else if (deed[0] === 'arm') ctx.timers.set(deed[1], deed[2]);
  else ctx.timers.clear(deed[1]);
}
