import { expect } from 'vitest';
import { takeHold } from '../../packages/client/holds.js';
import { PartitionReader } from '../../packages/client/partition-reader.js';
import { asText, encodeSwap, loadRegister } from '../../packages/client/register.js';
import { DAY_MS } from '../../packages/protocol/duration.js';
import { Outcome } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { REGISTER_POLICY } from '../../packages/protocol/policy.js';
import { recordsIn, tableOf } from '../sim/checkers/stored.js';
import { NO_FAULTS } from '../sim/world/faults.js';
import { isRequest, story } from './stage.js';
import { rawWrite } from './stage-queue.js';

const EXPIRING = { retention: '1d', segmentRecords: 1 } as const;
const COMPACTED = { cleanup: 'compact', segmentRecords: 1, tombstoneRetention: 0 } as const;
const ONE_BLOB_A_READ = { ...NO_FAULTS, shortRead: 1 };

story('a late replica cannot write again where its records have expired', async (stage) => {
  const queue = await stage.queue('events', EXPIRING);
  const { logs } = stage.admin;
  const push = () => logs.call(queue.log, 'push', { ...rawWrite('pusher', 1, '1'), offset: 0 });
  const publish = () => logs.call(queue.log, 'append', rawWrite('shard', 1, '2'));
  await push();
  await publish();
  stage.sim.skippedMs += 2 * DAY_MS;
  expect(await queue.clean()).toMatchObject({ records: 2 });

  expect(await push()).toMatchObject({ outcome: Outcome.GONE });
  expect(await publish()).toMatchObject({ outcome: Outcome.STORED, offset: 1 });
  expect(await queue.read()).toEqual([]);
});

story('offsets continue after every record has expired and the services have restarted twice', async (stage) => {
  const queue = await stage.queue('events', EXPIRING);
  await queue.append('a', 'b', 'c');
  stage.sim.skippedMs += 2 * DAY_MS;
  expect(await queue.clean()).toMatchObject({ records: 3 });

  await stage.restartServices();
  await stage.restartServices();

  expect(await queue.append('d')).toEqual([{ partition: 0, offset: 3 }]);
});

story("a service's cache does not serve a value whose tombstone its twin has removed", async (stage) => {
  const queue = await stage.queue('table', COMPACTED);
  const [caching, cleaning] = stage.queueServices;
  const read = { cursor: { offset: 0 }, waitMs: 100, bytesMax: 1, omitWriter: '' };
  cleaning.role.process.freeze();
  await queue.set(['gone', 1], ['gone', null], ['kept', 2]);
  cleaning.role.process.thaw();
  for (const _ of ['values', 'tombstones']) await stage.ask(cleaning, queue.log, 'clean', {});
  await stage.ask(caching, queue.log, 'describe', {});

  const { frames } = await stage.ask(caching, queue.log, 'read', read);

  expect(frames.flatMap(recordsIn)).toMatchObject([{ key: 'kept' }]);
});

story('a page and the head that vouches for it come from one instant', async (stage) => {
  const queue = await stage.queue('table', COMPACTED);
  const [reading, cleaning] = stage.queueServices;
  await queue.set(['gone', 1], ['gone', null], ['kept', 2]);
  const options = { waitMs: 0, bytesMax: 1, omitWriter: '' };
  const firstPage = stage.ask(reading, queue.log, 'read', { ...options, cursor: undefined });
  // Its read has reached the store, and the answer is on its way back.
  await stage.sim.sleep(0.5);
  reading.role.process.freeze();
  for (const _ of ['values', 'tombstones']) await stage.ask(cleaning, queue.log, 'clean', {});
  reading.role.process.thaw();

  const { frames, next } = await firstPage;

  expect(frames.flatMap(recordsIn)).toMatchObject([{ key: 'gone', value: '1' }]);
  const secondPage = stage.ask(reading, queue.log, 'read', { ...options, cursor: next });
  await expect(secondPage).rejects.toMatchObject({ code: 'RESYNC' });
});

story('deleted keys stay deleted, whichever of its commits the cleaner fails or dies at', async (stage) => {
  stage.sim.faults = ONE_BLOB_A_READ;
  const [service] = stage.queueServices;
  for (const dies of [false, true]) {
    for (let fatal = 1, commits = 1; commits >= fatal - 1; fatal++) {
      const queue = await stage.queue(`table-${dies}-${fatal}`, COMPACTED);
      await queue.set(['a', 1], ['b', 2], ['c', 3], ['a', null], ['b', null]);
      commits = 0;
      stage.queueStore.mishapOf = () => {
        if (++commits !== fatal) return undefined;
        if (dies) service.role.process.crash();
        return 'before';
      };
      for (const _ of ['values', 'tombstones', 'whatever is left']) {
        await stage.sim.until('the service is up', () => !service.role.process.life.ended);
        await stage.ask(service, queue.log, 'clean', {}).catch(() => {});
        expect([...tableOf((await queue.read()) as never).keys()]).toEqual(['c']);
      }
      stage.queueStore.mishapOf = undefined;
      expect(await queue.read()).toHaveLength(1);
    }
  }
});

story('a reader that pauses for longer than tombstones live is told to rebuild', async (stage) => {
  const queue = await stage.queue('table', { ...COMPACTED, tombstoneRetention: '1d' });
  const [brief, long] = [0, 1].map(() => new PartitionReader(queue.format.entry, 0));
  await queue.set(['key', 1]);
  for (const reader of [brief!, long!]) await reader.read(stage.admin.logs, {});
  await queue.set(['key', null]);
  await queue.clean();

  expect((await brief!.read(stage.admin.logs, {})).batches[0]!.batch.isNull(0)).toBe(true);
  stage.sim.skippedMs += 2 * DAY_MS;
  await queue.clean();
  await expect(long!.read(stage.admin.logs, {})).rejects.toMatchObject({ code: 'RESYNC' });
});

story('a register that is compacted while it loads gives a state that really existed', async (stage) => {
  const { logs } = stage.admin;
  const log = { kind: 'state', backend: 'default', id: 'accounts' };
  await logs.call(log, 'create', { ...REGISTER_POLICY, segmentRecords: 1 });
  const swap = (offset: number, entries: Record<string, string>) => {
    const batch = encodeSwap(Buffer.alloc(0), Object.entries(entries));
    return logs.call(log, 'push', { token: rawWrite('bank', offset + 1).token, batch, offset });
  };
  await swap(0, { alice: '10' });
  await swap(1, { bob: '10', dave: '10' });
  await swap(2, { carol: '10' });
  stage.sim.faults = ONE_BLOB_A_READ;
  const secondPage = stage.holdBack(
    (message) => isRequest('read', log)(message) && (message.request.op!.value as { cursor?: object }).cursor,
  );
  const loading = loadRegister(logs, log, asText);
  await secondPage.caught();

  await swap(3, { alice: '5', bob: '15' });
  await logs.call(log, 'clean', {});
  secondPage.release();

  expect(Object.fromEntries((await loading).changes)).toEqual({ alice: '5', bob: '15', carol: '10', dave: '10' });
});

story("a hold that is taken between the cleaner's check and its delete keeps its records", async (stage) => {
  const queue = await stage.queue('events', { retentionBytes: 1, segmentRecords: 1 });
  const [cleaning] = stage.queueServices;
  await queue.append('a', 'b');
  const frozen = stage.freezeAtNextCommit(cleaning);
  const pass = stage.ask(cleaning, queue.log, 'clean', {});
  await frozen;

  await takeHold(stage.admin.logs, queue.log, 'group', 'earliest');
  cleaning.role.process.thaw();

  expect(await pass).toMatchObject({ records: 0, heldBy: 'group' });
  expect(await queue.read()).toHaveLength(2);
});

story('a pass of the cleaner that fails is reported, and tried again', async (stage) => {
  const queue = await stage.queue('table', COMPACTED);
  const problems = () => stage.queueServices.flatMap(({ server }) => [...server.cleaner.problems.values()]);
  await queue.set(['key', 1], ['key', 2]);
  stage.queueStore.mishapOf = () => 'before';
  for (const { server } of stage.queueServices) server.cleaner.start();

  await stage.sim.until('the failure is reported', () => problems().length > 0);
  expect(problems()[0]).toBe('cleaning log table.0: The store did not answer.');
  stage.queueStore.mishapOf = undefined;

  await stage.sim.until('the log is clean', () => queue.head.records === 1 && problems().length === 0);
});
