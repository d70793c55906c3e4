import { expect, test } from 'vitest';
import { listBackends, reopenBackend, retireBackend } from '../../packages/client/backends.js';
import { takeHold } from '../../packages/client/holds.js';
import { Producer } from '../../packages/client/producer.js';
import { deleteQueue } from '../../packages/client/queue-admin.js';
import { gatherStatus } from '../../packages/grid/status.js';
import { Move_Phase as Phase } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { install } from '../sim/world/deployment.js';
import type { Message } from '../sim/world/network.js';
import { counterModule } from './counter.js';
import { isActivation, isSeal, isStep, type MoveStage, moveStory, onMoveStage } from './move-stage.js';
import { isRequest } from './stage.js';
import { rawWrite } from './stage-queue.js';

const COMPACTED = { cleanup: 'compact', segmentRecords: 1 } as const;
const tidy = ({ sim, admin }: MoveStage) => sim.until('all is tidy', () => admin.catalog.all('remnant').length === 0);

/** Each sends one of the movers' requests again. */
function recordSteps({ network }: MoveStage) {
  const steps: (() => void)[] = [];
  network.intercept = ({ request, reply }, deliver) => {
    if (request.op?.$case === 'move' && !reply) steps.push(deliver);
    return false;
  };
  return steps;
}

async function counting(stage: MoveStage) {
  const module = await counterModule(stage);
  const deployment = await install(stage, module.handler());
  await stage.admin.catalog.update((edit) => edit.set('deployment', 'counter', deployment));
  return { ...module, start: (name: string) => stage.replica(name, module.handler(), deployment) };
}

moveStory('status shows a move for as long as it is under way', async (stage) => {
  const queue = await stage.queue('events');
  await queue.append('a', 'b');
  const moves = async () => (await gatherStatus(stage.admin, () => Promise.reject())).moves;
  const moved = stage.move('events', 'other');
  await stage.sim.sleep(100);

  const shard = { kind: 'queue', name: 'events', shard: 0 };
  expect(await moves()).toEqual([
    { ...shard, from: 'default', to: 'other', calledOff: false, copiedRecords: 0, records: 2 },
  ]);
  stage.startMover();
  await moved;
  expect(await moves()).toEqual([]);
});

moveStory('a log arrives with its offsets, its writers and its holds', async (stage) => {
  const { logs } = stage.admin;
  const queue = await stage.queue('events', COMPACTED);
  await queue.set(['a', 1], ['b', 1], ['a', 2], ['c', 1]);
  await queue.clean();
  const write = rawWrite('shard', 1, '7');
  await logs.call(queue.log, 'append', write);
  await takeHold(logs, queue.log, 'reader', 'latest');
  const [records, info] = [await queue.read(), await logs.call(queue.log, 'describe', {})];
  stage.startMover();

  for (const to of ['other', 'far', 'default', 'far']) {
    await stage.move('events', to);
    expect(stage.admin.knownQueue('events').backends).toEqual([to]);
    expect(await logs.call(queue.log, 'append', write)).toMatchObject({ offset: 4 });
    expect(await queue.read()).toEqual(records);
    expect(await logs.call(queue.log, 'describe', {})).toEqual({ ...info, now: expect.any(Number) });
  }
  expect(records.map(({ offset }) => offset)).toEqual([1, 2, 3, 4]);
});

/** There and back beside a writer. At one commit, everyone who takes part in the move dies. Gives the number of commits. */
async function roundTrip(stage: MoveStage, strike?: { at: number; side: 'before' | 'after' }) {
  const queue = await stage.queue('events');
  await stage.appendKeyed(queue, 'first');
  const mover = stage.startMover();
  let commits = 0;
  const reached = (side: string) => {
    if (side !== strike?.side || commits !== strike.at) return false;
    for (const { process } of [mover, ...stage.services.map(({ role }) => role)]) process.crash();
    return true;
  };
  for (const store of stage.stores) {
    const { onCommit } = store;
    store.mishapOf = () => (++commits && reached('before') ? 'before' : undefined);
    store.onCommit = (...commit) => void [onCommit!(...commit), reached('after')];
  }
  const written = ['first'];
  for (const to of ['other', 'default']) {
    written.push(`beside ${to}`);
    await Promise.all([stage.move('events', to), stage.sim.sleep(5).then(() => queue.append(`beside ${to}`))]);
    expect(await stage.appendKeyed(queue, 'first')).toBe(0);
  }
  await stage.sim.until('the old copies are freed', () => !stage.custody.hasRemnants);
  expect((await queue.read()).map(({ value }) => value)).toEqual(written);
  expect(stage.custody.arrivals).toBe(2);
  return commits;
}

test('a move survives a crash on either side of every commit', async () => {
  const commits = await onMoveStage(roundTrip, { cleans: true });
  expect(commits).toBeGreaterThan(20);
  for (let at = 1; at <= commits; at++) {
    for (const side of ['before', 'after'] as const)
      await onMoveStage((stage) => roundTrip(stage, { at, side }), { cleans: true });
  }
});

moveStory('a mover that dies after the seal is replaced within a tenth of a second', async (stage) => {
  const queue = await stage.queue('events');
  await queue.append('a');
  const movers = [stage.startMover('mover-0'), stage.startMover('mover-1')];
  let sealedAt = 0;
  const activation = stage.holdBack((message) => {
    if (sealedAt > 0 || !isActivation(message)) return false;
    movers.find(({ process }) => process === message.client)!.retire();
    sealedAt = stage.sim.now;
    return true;
  });
  const moving = stage.move('events', 'other');
  await activation.caught();
  await queue.append('b');
  expect(stage.sim.now - sealedAt).toBeLessThan(100);
  await moving;
});

moveStory("a late mover's steps change nothing, wherever the log has gone since", async (stage) => {
  const queue = await stage.queue('events');
  await stage.appendKeyed(queue, 'a');
  const steps = recordSteps(stage);
  stage.startMover();
  const replayAll = async () => {
    const before = stage.stores.map(({ cells }) => new Map(cells));
    for (const deliver of [...steps]) await stage.sim.sleep(5).then(deliver);
    await stage.sim.sleep(50);
    expect(stage.stores.map(({ cells }) => cells)).toEqual(before);
  };
  for (const to of ['other', 'default', 'other', 'far']) {
    await stage.move('events', to);
    await tidy(stage);
    await replayAll();
    await queue.append(to);
    await replayAll();
  }
  expect(queue.committed).toEqual(['a', 'other', 'default', 'other', 'far']);
});

moveStory('the steps of an earlier move do not disturb one that is staging', async (stage) => {
  const queue = await stage.queue('events');
  await queue.append('a');
  const steps = recordSteps(stage);
  stage.startMover();
  await stage.move('events', 'other');
  await tidy(stage);
  const seal = stage.holdBack(isSeal);
  const back = stage.move('events', 'default');
  await seal.caught();
  for (const deliver of steps) deliver();
  await stage.sim.sleep(50);
  expect(stage.copyOn('default', queue.log)).toMatchObject({ move: { phase: Phase.ARRIVING }, blobs: 1 });
  seal.release();
  await back;
});

moveStory('a purge that wakes late spares the log that has come back', async (stage) => {
  const queue = await stage.queue('events');
  await queue.append('a');
  stage.startMover();
  await stage.move('events', 'other');
  await tidy(stage);
  const [sleeper] = stage.servicesOf(queue.log);
  const frozen = stage.freezeAtNextCommit(sleeper!);
  sleeper!.server.cleaner.start();
  await frozen;
  await stage.move('events', 'default');
  sleeper!.role.process.thaw();
  await stage.sim.sleep(100);
  expect(await queue.read()).toHaveLength(1);
});

moveStory('nothing is cleaned while it is copied, and cleaning goes on afterwards', async (stage) => {
  const queue = await stage.queue('events', COMPACTED);
  await queue.set(['a', 1], ['a', 2], ['b', 1]);
  stage.startMover();
  const seal = stage.holdBack(isSeal);
  const moving = stage.move('events', 'other');
  await seal.caught();
  expect(await queue.clean()).toEqual({ records: 0, bytes: 0, heldBy: 'the move to other' });
  seal.release();
  await moving;
  expect(await queue.clean()).toMatchObject({ records: 1 });
});

moveStory('an idempotency key is honoured before its pin has followed the log', async (stage) => {
  const queue = await stage.queue('events');
  const values = Array.from({ length: 300 }, (_, index) => `v${index}`);
  for (const value of values) await stage.appendKeyed(queue, value);
  stage.startMover();
  const pins = stage.holdBack(isStep('listPins'));
  const moving = stage.move('events', 'other');
  await pins.caught();
  expect([await stage.appendKeyed(queue, 'v7'), await stage.appendKeyed(queue, 'new')]).toEqual([7, 300]);
  pins.release();
  await moving;
  stage.stopServices('default', 'queue');
  for (const [offset, value] of [...values, 'new'].entries())
    expect(await stage.appendKeyed(queue, value)).toBe(offset);
});

moveStory('a pin that is stored after the seal does not count, then or when the log is back', async (stage) => {
  const queue = await stage.queue('events');
  stage.startMover();
  const [slow, twin] = stage.servicesOf(queue.log);
  const pin = (writer: string) => ({
    key: 'events k',
    bodyHash: '',
    arrivedAt: 1,
    keylessPartition: 0,
    ends: {},
    writer,
  });
  const frozen = stage.freezeAtNextCommit(slow!);
  const late = stage.ask(slow!, queue.log, 'pin', pin('late'));
  late.catch(() => {});
  await frozen;
  await stage.move('events', 'other');
  expect(await stage.admin.logs.call(queue.log, 'pin', pin('prompt'))).toMatchObject({ writer: 'prompt' });
  slow!.role.process.thaw();
  await expect(late).rejects.toMatchObject({ elsewhere: { peer: { backend: 'other' } } });

  await stage.move('events', 'default');
  expect(await stage.ask(twin!, queue.log, 'pin', pin('again'))).toMatchObject({ writer: 'prompt' });
});

moveStory('a service that missed the return of a log does not turn its readers away', async (stage) => {
  const queue = await stage.queue('events');
  await queue.append('a');
  stage.startMover();
  await stage.move('events', 'other');
  await tidy(stage);
  const [deaf] = stage.servicesOf(queue.log);
  await expect(stage.ask(deaf!, queue.log, 'describe', {})).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  stage.storeOf('default').hints = false;
  stage.holdBack(({ address }) => address === deaf!.address);
  await stage.move('events', 'default');
  stage.network.intercept = undefined;
  const read = { cursor: { offset: 1 }, waitMs: 5, bytesMax: 0, omitWriter: '' };
  expect(await stage.ask(deaf!, queue.log, 'read', read)).toMatchObject({ end: 1 });
});

moveStory('a client that last saw the catalog before a backend was added still finds the log', async (stage) => {
  const { catalog } = stage.admin;
  const queue = await stage.queue('events');
  const nodes = catalog.all('node').filter(({ backend }) => backend === 'far');
  await catalog.update((edit) => nodes.map(({ id }) => edit.delete('node', id)));
  const stale = await stage.client('stale');
  stage.holdBack(({ client, request }: Message) => client === stale.world && request.log!.id === 'catalog');
  await catalog.update((edit) => nodes.map((node) => edit.set('node', node.id, node)));
  stage.startMover();
  const producer = new Producer(stale);
  for (const to of ['other', 'far', 'default', 'far']) {
    await stage.move('events', to);
    if (to !== 'other') await producer.append(queue.format, queue.pack({ value: to }));
  }
  expect(queue.committed).toEqual(['far', 'default', 'far']);
  expect(stale.catalog.all('location')).toEqual([]);
});

moveStory('a handler runs on through the move of its state, though the root goes away', async (stage) => {
  const { input, output, start } = await counting(stage);
  await Promise.all([start('runner-0'), start('runner-1'), input.append('a')]);
  stage.startMover();
  const seal = stage.holdBack(isSeal);
  void stage.move('counter', 'far', { kind: 'state' }).catch(() => {});
  await seal.caught();
  stage.stopServices('default', 'state');
  seal.release();
  await stage.sim.until('the state has arrived', () => stage.custody.arrivals === 1);
  await input.append('b');
  expect(await output.settlesAt(2)).toEqual(['a1', 'b2']);
});

moveStory('a committed outbox is published though its backend has been retired since', async (stage) => {
  const { input, output, start } = await counting(stage);
  stage.startMover();
  await stage.move('output', 'far');
  const first = await start('runner-0');
  const publication = stage.holdBack(isRequest('append', output.log));
  await input.append('a');
  await publication.caught();
  first.process.crash();
  publication.stop();

  await stage.move('output', 'other');
  await retireBackend(stage.admin, 'far');
  stage.stopServices('far');
  await start('runner-1');
  expect(await output.settlesAt(1)).toEqual(['a1']);
});

moveStory('a move to a backend that is lost can be called off, and the backend retired', async (stage) => {
  const queue = await stage.queue('events', COMPACTED);
  await queue.set(['a', 1], ['a', 2], ['b', 1]);
  stage.startMover();
  const staging = stage.holdBack(isStep('stage'));
  const moving = expect(stage.move('events', 'far')).rejects.toMatchObject({ code: 'MOVE_CONFLICT' });
  await staging.caught();
  stage.stopServices('far');
  await expect(stage.move('events', 'other')).rejects.toThrow(
    /taking partition 0 of queue events to far.*--to default/,
  );
  await expect(retireBackend(stage.admin, 'far')).rejects.toMatchObject({ code: 'BACKEND_IN_USE' });

  expect(await stage.move('events', 'default')).toMatchObject({ from: 'default', to: 'default' });
  await moving;
  expect(await queue.clean()).toMatchObject({ records: 1 });
  await retireBackend(stage.admin, 'far');
  staging.stop();
  expect(await stage.move('events', 'other')).toMatchObject({ from: 'default', to: 'other' });
});

moveStory('a move is not called off once the source is sealed', async (stage) => {
  const queue = await stage.queue('events');
  await queue.append('a');
  stage.startMover();
  const activation = stage.holdBack(isActivation);
  const moving = stage.move('events', 'far');
  await activation.caught();
  const callingOff = expect(stage.move('events', 'default')).rejects.toThrow(/too late.*is on backend far/);
  await stage.sim.sleep(100);
  activation.release();
  await Promise.all([moving, callingOff, queue.append('b')]);
  expect(stage.copyOn('far', queue.log)).toMatchObject({ end: 2 });
});

for (const [when, moment] of Object.entries({ before: isSeal, after: isActivation })) {
  moveStory(`a queue that is deleted ${when} the seal leaves nothing in either store`, async (stage) => {
    const { catalog } = stage.admin;
    const queue = await stage.queue('events');
    await queue.append('a');
    stage.startCleaners();
    stage.startMover();
    const held = stage.holdBack(moment);
    void stage.move('events', 'far').catch(() => {});
    await held.caught();
    await Promise.all([deleteQueue(stage.admin, 'events', true), stage.sim.sleep(100).then(held.release)]);
    const entries = () =>
      (['move', 'remnant', 'location', 'chore'] as const).flatMap((section) => catalog.names(section));
    const blobs = () => stage.copyOn('default', queue.log)!.blobs + stage.copyOn('far', queue.log)!.blobs;
    await stage.sim.until('nothing is left', () => entries().length + blobs() === 0);
    await expect(queue.read()).rejects.toMatchObject({ code: 'LOG_DELETED' });
  });
}

moveStory('a source that has lost a blob is not sealed', async (stage) => {
  const queue = await stage.queue('events');
  for (const value of 'abc') await queue.append(value);
  stage.dismissCheckers();
  const { cells } = stage.storeOf('default');
  const cell = cells.get('log/events.0')!;
  cells.set('log/events.0', { ...cell, blobs: cell.blobs.toSpliced(1, 1) });
  stage.startMover();
  void stage.move('events', 'far').catch(() => {});
  await stage.sim.sleep(10_000);
  expect(stage.copyOn('default', queue.log)).toMatchObject({ move: { phase: Phase.LEAVING } });
});

moveStory('a backend is retired only when it is empty, and then takes nothing until it is reopened', async (stage) => {
  const { admin } = stage;
  await counting(stage);
  await stage.queue('events', { backend: ['default', 'other'] });
  stage.startMover();
  await expect(retireBackend(admin, 'other')).rejects.toThrow(
    'Backend other still has partition 1 of queue events, the state of shard 0 of counter.',
  );
  await expect(retireBackend(admin, 'default')).rejects.toThrow('holds the catalog');
  await expect(retireBackend(admin, 'nowhere')).rejects.toMatchObject({ code: 'BACKEND_NOT_FOUND' });
  await Promise.all([stage.move('events', 'far', { shard: 1 }), stage.move('counter', 'far', { kind: 'state' })]);
  await retireBackend(admin, 'other');
  expect((await listBackends(admin)).map(({ name, retired, shards }) => [name, retired, shards.length])).toEqual([
    ['default', false, 3],
    ['far', false, 2],
    ['other', true, 0],
  ]);
  await expect(stage.move('events', 'other')).rejects.toThrow('Backend other is retired');
  await expect(stage.queue('more', { backend: 'other' })).rejects.toThrow('Backend other is retired');
  await reopenBackend(admin, 'other');
  await stage.move('events', 'other');
});
