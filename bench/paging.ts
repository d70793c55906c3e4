// Reading every key, at two sizes that are ten times apart.
import assert from 'node:assert/strict';
import type { StoreKind } from '../packages/store/url.js';
import { DOORS } from './doors.js';
import { printTable, type Row, timed } from './figures.js';
import { counter, fill, moduleOf, queueOf, untilHolds } from './jobs.js';
import { withCluster } from './rig.js';

const SIZES = [100_000, 1_000_000];
const READS = [
  ['Every page of state, HTTP', 'HTTP', 'states'],
  ['Every page of a table, HTTP', 'HTTP', 'table'],
  ['`client.states`', 'Client', 'states'],
  ['`client.table`', 'Client', 'table'],
] as const;

export function paging(store: StoreKind) {
  return withCluster(store, {}, async (rig) => {
    for (const keys of SIZES) {
      const name = `keys${keys}`;
      await rig.deploy(moduleOf(counter(name, queueOf(name, 4), queueOf(`${name}-out`))));
      await fill(rig, name, { records: keys, keys, bytes: 90 });
      await untilHolds(rig, `${name}-out`, keys);
    }
    const rows: Row[] = [];
    for (const [title, doorName, method] of READS) {
      const door = DOORS[doorName](rig);
      const seconds = async (keys: number) => {
        const { result, ms } = await timed(() => door[method]!(`keys${keys}`));
        assert.equal(result, keys);
        return ms / 1_000;
      };
      // The first read warms up.
      const [, few, many] = [await seconds(SIZES[0]!), await seconds(SIZES[0]!), await seconds(SIZES[1]!)];
      rows.push({ '': title, '100,000 keys, s': few, 'A million, s': many, Ratio: many / few });
      door.close?.();
    }
    printTable(`Reading every key, with values of 90 bytes over four shards, ${store}`, rows);
  });
}
