import { Mirror } from '../../../packages/client/mirror.js';
import { show } from '../checkers/stored.js';
import { actor, all, pickRegisterPolicy, tolerating, type Workload } from './workload.js';

const REGISTER = { kind: 'state', backend: 'default', id: 'register' };

/** Mirrors race to swap one register while it is compacted. Each may only ever show a version that existed. */
export const registers: Workload = async (site) => {
  const { sim } = site;
  const { random } = sim;
  const history = site.ledger.of(REGISTER.id);
  await site.admin.logs.call(REGISTER, 'create', pickRegisterPolicy(site, 0.8));
  const mirrors: Mirror[] = [];

  const check = ({ version, value, entries }: Mirror) => {
    const shown = show(new Map(value ? [...entries, ['', value.toString()]] : entries));
    const truth = show(history.tableBetween(0, version));
    sim.check(shown === truth, () => `A mirror shows "${shown}" as version ${version}, which was "${truth}".`);
  };
  const swap = async (mirror: Mirror) => {
    await mirror.reach(0);
    const [{ version }, value] = [mirror, random.id()];
    const change = () => [random.pick(['a', 'b', 'c', 'd']), random.chance(0.4) ? null : random.id()] as const;
    const won = await mirror.swap(Buffer.from(value), new Map([change(), change()]));
    const stored = history.tableBetween(version, version + 1).get('') === value;
    const hidden = history.head.wholeFrom > version;
    sim.check(won === stored || (hidden && !won), () => `The swap of version ${version} wrongly gave ${won}.`);
  };
  const waits = Array.from({ length: random.int(2, 3) }, (_, index) =>
    actor(site, `swapper-${index}`, 7, ({ logs }) => {
      const mirror: Mirror = new Mirror(logs, REGISTER, () => check(mirror));
      mirrors[index] = mirror;
      return () => tolerating(swap(mirror));
    }),
  );
  return {
    async finish() {
      await all(waits);
      await sim.until('every mirror is up to date', () => mirrors.every(({ version }) => version === history.head.end));
    },
  };
};
