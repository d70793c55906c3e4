import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, describe, type TestContext, test } from 'vitest';
import { partitionLogs } from '../../packages/client/catalog-entries.js';
import { openConnection } from '../../packages/client/connection.js';
import { changeUntilSettled } from '../../packages/client/holds.js';
import { type Client, connect, type QueueOptions, type QueueRecord } from '../../packages/client/public.js';
import { CLI, startCluster, type TestCluster } from '../support/cluster.js';
import { collect, halfAYearBefore, jsonLines, offsetsOf, range } from './records.js';

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster({ runners: 1 });
});
afterAll(() => cluster.stop());

const run = (line: string) => cluster.cli(line.split(' '));
const groupOf = async (queue: string) => (await cluster.client.listGroups(queue))[0];
const valuesOf = (records: QueueRecord[]) => records.map(({ value }) => value as number).sort((a, b) => a - b);
const partitionsOf = (records: QueueRecord[]) => [...new Set(records.map(({ partition }) => partition))].sort();
const drain = (queue: string) => collect(cluster.client.consume(queue, { group: 'g' }));

function write(queue: string, from: number, to: number, timestamp?: (value: number) => number) {
  const records = range(from, to).map((value) => ({ key: `k${value}`, value, timestamp: timestamp?.(value) }));
  return cluster.client.append(queue, records);
}

async function filled(queue: string, count: number, options: QueueOptions = {}) {
  await cluster.client.createQueue(queue, options);
  await write(queue, 0, count);
}

/** A member of group g that follows the queue in this process. */
function join(context: TestContext, queue: string, { client = cluster.client as Client, pause = async () => {} } = {}) {
  const stop = new AbortController();
  const seen: QueueRecord[] = [];
  const ended = (async () => {
    for await (const record of client.consume(queue, { group: 'g', follow: true, signal: stop.signal })) {
      seen.push(record);
      await pause();
    }
  })();
  const leave = () => {
    stop.abort();
    return ended;
  };
  context.onTestFinished(leave);
  return { seen, leave };
}

/** `deadheat consume` as a member of group g. */
function joinByCommand(context: TestContext, queue: string, ...flags: string[]) {
  const args = [CLI, 'consume', queue, '--group', 'g', ...flags];
  const child = spawn(process.execPath, args, { env: { ...process.env, ...cluster.env } });
  context.onTestFinished(() => void child.kill('SIGKILL'));
  let text = '';
  child.stdout.setEncoding('utf8').on('data', (chunk) => {
    text += chunk;
  });
  return { child, seen: () => jsonLines(text), closed: once(child, 'close') };
}

describe.concurrent('a consumer group', () => {
  test('goes on from its committed position, and shows its lag', async ({ expect }) => {
    await filled('resume', 20, { partitions: 2 });
    expect(valuesOf(jsonLines((await run('consume resume --group g')).stdout))).toEqual(range(0, 20));
    await write('resume', 20, 25);
    expect((await run('group list resume')).stdout).toMatch(/\ng +resume +0 +5 +\d+ \d+\n/);
    expect(valuesOf(await drain('resume'))).toEqual(range(20, 25));
    expect(await groupOf('resume')).toMatchObject({ members: 0, lag: 0 });
    expect(await collect(cluster.client.consume('resume', { group: 'other' }))).toHaveLength(25);
    expect(await collect(cluster.client.consume('resume', { group: 'new', from: 'latest' }))).toEqual([]);
  });

  test('gives again the record at which its consumer threw', async ({ expect }) => {
    await filled('thrown', 10);
    const failing = async () => {
      for await (const { value } of cluster.client.consume('thrown', { group: 'g' })) {
        if (value === 4) throw new Error('not this one');
      }
    };
    await expect(failing()).rejects.toThrow('not this one');
    expect(valuesOf(await drain('thrown'))).toEqual(range(4, 10));
  });

  test('hands partitions over between live members with no repeats', async (context) => {
    const { expect } = context;
    await filled('shared', 40, { partitions: 4 });
    let written = 40;
    const all: QueueRecord[][] = [];
    const writingUntil = (fact: () => boolean) =>
      expect
        .poll(async () => {
          written += 40;
          await write('shared', written - 40, written);
          return fact();
        })
        .toBe(true);
    const member = () => {
      const one = join(context, 'shared', { pause: () => new Promise((resolve) => setImmediate(resolve)) });
      all.push(one.seen);
      return one;
    };
    const hasLately = ({ seen }: { seen: QueueRecord[] }, count: number) =>
      partitionsOf(seen.slice(-60)).length === count;

    const first = member();
    await writingUntil(() => hasLately(first, 4));
    const second = member();
    await writingUntil(() => hasLately(first, 2) && hasLately(second, 2));
    expect(await groupOf('shared')).toMatchObject({ members: 2 });
    const [third] = [member(), await first.leave()];
    await writingUntil(() => hasLately(second, 2) && hasLately(third, 2));
    await second.leave();
    await writingUntil(() => hasLately(third, 4));
    await expect.poll(() => groupOf('shared')).toMatchObject({ lag: 0 });
    expect(valuesOf(all.flat())).toEqual(range(0, written));
  });

  test('takes over from a member that was killed', async (context) => {
    const { expect } = context;
    await filled('killed', 50, { partitions: 2 });
    const victim = joinByCommand(context, 'killed', '--follow');
    await expect.poll(() => victim.seen().length).toBe(50);
    victim.child.kill('SIGKILL');
    await victim.closed;
    await write('killed', 50, 60);
    expect([...new Set(valuesOf([...victim.seen(), ...(await drain('killed'))]))]).toEqual(range(0, 60));
    expect(await groupOf('killed')).toMatchObject({ members: 0, lag: 0 });
  });

  test('is not moved back by a member that was frozen and commits late', async (context) => {
    const { expect } = context;
    await cluster.client.createQueue('frozen', { retention: '30d', segmentRecords: 5 });
    await cluster.client.seekGroup('frozen', 'g', 'earliest');
    await write('frozen', 0, 5, () => halfAYearBefore(Date.now()));
    const sleeper = joinByCommand(context, 'frozen', '--follow');
    await once(sleeper.child.stdout, 'data');
    sleeper.child.kill('SIGSTOP');
    for (const from of [5, 10, 15]) await write('frozen', from, from + 5, () => halfAYearBefore(Date.now()));
    expect(valuesOf(await drain('frozen')).slice(-15)).toEqual(range(5, 20));
    await expect.poll(() => cluster.client.describeQueue('frozen')).toMatchObject({ records: 0 });

    sleeper.child.kill('SIGCONT');
    await write('frozen', 20, 21);
    await expect.poll(() => sleeper.seen().at(-1)?.value).toBe(20);
    sleeper.child.kill('SIGTERM');
    expect(await sleeper.closed).toEqual([0, null]);
    expect(await groupOf('frozen')).toMatchObject({ members: 0, partitions: [{ offset: 21 }] });
  });

  test('ignores a commit from before a seek', async ({ expect }) => {
    await filled('late', 10);
    const member = cluster.client.consume('late', { group: 'g' });
    for (const _ of range(0, 6)) await member.next();
    await cluster.client.seekGroup('late', 'g', 2);
    await member.return(undefined);
    expect(offsetsOf(await drain('late'))).toEqual(range(2, 10));
  });

  test('seeks by offset and by time', async ({ expect }) => {
    await cluster.client.createQueue('sought');
    await write('sought', 0, 10, (value) => Date.UTC(2026, 0, 1 + value));
    expect((await run('group seek dated 7 --queue sought')).stdout).toBe('Group dated is at 7 in queue sought\n');
    expect((await run('group seek dated 2026-01-03T12:00:00Z')).stdout).toContain('is at 3 ');
    expect(offsetsOf(await collect(cluster.client.consume('sought', { group: 'dated' })))).toEqual(range(3, 10));
    for (const [place, offset] of [
      ['earliest', 0],
      [{ timestamp: Date.now() }, 10],
      [4, 4],
      ['latest', 10],
    ] as const) {
      await cluster.client.seekGroup('sought', 'dated', place);
      expect((await groupOf('sought'))!.partitions[0]!.offset).toBe(offset);
    }
    await expect(cluster.client.seekGroup('sought', 'dated', 11)).rejects.toThrow('has offsets 0 to 10, and not 11');
  });

  test('takes its live members along on a seek', async (context) => {
    const { expect } = context;
    await cluster.client.createQueue('rewound');
    await write('rewound', 0, 5, (value) => Date.UTC(2026, 0, 1 + value));
    const { seen } = join(context, 'rewound');
    await expect.poll(() => seen.length).toBe(5);
    await cluster.client.seekGroup('rewound', 'g', 3);
    await expect.poll(() => offsetsOf(seen.slice(5))).toEqual([3, 4]);
    await cluster.client.seekGroup('rewound', 'g', { timestamp: Date.UTC(2026, 0, 3) });
    await expect.poll(() => offsetsOf(seen.slice(7))).toEqual([2, 3, 4]);
    await expect.poll(() => groupOf('rewound')).toMatchObject({ lag: 0 });
  });

  /** What a seek has done if its process dies before it tells the members. */
  async function seekUnannounced(queue: string, offset: number) {
    const { cluster: inner } = await openConnection(cluster.local);
    const changes = [{ $case: 'seek', value: offset } as const];
    const [log] = partitionLogs(await inner.queue(queue));
    await changeUntilSettled(inner.logs, log!, 'group g', () => changes.pop()).finally(() => inner.close());
  }

  test('follows a seek of which its members were never told', async (context) => {
    const { expect } = context;
    await filled('untold', 5);
    const { seen } = join(context, 'untold');
    await expect.poll(() => groupOf('untold')).toMatchObject({ lag: 0 });
    await seekUnannounced('untold', 3);
    await write('untold', 5, 6);
    await expect.poll(() => groupOf('untold')).toMatchObject({ lag: 0 });
    expect(offsetsOf(seen.slice(-3))).toEqual([3, 4, 5]);
  });

  test('keeps a member whose next records were sought past and cleaned away', async ({ expect }) => {
    await cluster.client.createQueue('skipped', { retention: '30d', segmentRecords: 1 });
    await cluster.client.seekGroup('skipped', 'g', 'earliest');
    // Several pages of them, since a member reads one ahead.
    const old = { value: 'x'.repeat(800_000), timestamp: halfAYearBefore(Date.now()) };
    await cluster.client.append('skipped', [...range(0, 12).map(() => old), { value: 'new' }]);
    const member = cluster.client.consume('skipped', { group: 'g' });
    await member.next();
    await seekUnannounced('skipped', 12);
    await cluster.client.cleanQueue('skipped');
    expect((await collect(member)).at(-1)!.offset).toBe(12);
  });

  test('can be deleted once it has no members', async (context) => {
    const { expect } = context;
    await filled('deleted', 3);
    const { seen, leave } = join(context, 'deleted');
    await expect.poll(() => seen.length).toBe(3);
    await expect(cluster.client.deleteGroup('deleted', 'g')).rejects.toMatchObject({ code: 'GROUP_IN_USE' });
    await leave();
    expect(await run('group delete g --queue deleted')).toMatchObject({ code: 0 });
    expect((await cluster.client.describeQueue('deleted')).partitions[0]!.holds).toEqual([]);
    await expect(cluster.client.deleteGroup('deleted', 'g')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect(await drain('deleted')).toHaveLength(3);
  });

  test('commits what `consume --follow` printed when that is interrupted', async (context) => {
    const { expect } = context;
    await filled('interrupted', 5);
    const { child, seen, closed } = joinByCommand(context, 'interrupted', '--follow');
    await write('interrupted', 5, 8);
    await expect.poll(() => seen().length).toBe(8);
    child.kill('SIGINT');
    expect(await closed).toEqual([0, null]);
    expect(await groupOf('interrupted')).toMatchObject({ members: 0, lag: 0 });
  });

  test('commits nothing that a pipe that closes early refused, and leaves', async (context) => {
    const { expect } = context;
    await filled('piped', 5);
    const { child, seen, closed } = joinByCommand(context, 'piped', '--follow');
    await expect.poll(() => seen().length).toBe(5);
    await once(child.stdout.destroy(), 'close');
    await write('piped', 5, 8);
    expect(await closed).toEqual([0, null]);
    expect(await groupOf('piped')).toMatchObject({ members: 0, lag: 3 });
    expect(offsetsOf(await drain('piped'))).toEqual([5, 6, 7]);
  });
});

test('a following member takes partitions over through an outage', async (context) => {
  const { expect } = context;
  await cluster.client.createQueue('outage', { partitions: 2 });
  const hasty = await connect({ url: cluster.local.url, token: cluster.local.token, timeout: '1s' });
  context.onTestFinished(() => hasty.close());
  const [stayer, leaver] = [join(context, 'outage', { client: hasty }), join(context, 'outage')];
  await expect.poll(() => groupOf('outage')).toMatchObject({ members: 2 });
  await expect
    .poll(() => write('outage', 0, 10).then(() => leaver.seen.length > 0 && stayer.seen.length > 0))
    .toBe(true);
  await expect.poll(() => groupOf('outage')).toMatchObject({ lag: 0 });

  cluster.signal('queue-default-1', 'SIGSTOP');
  try {
    await leaver.leave();
    for (const _ of range(0, 2)) await expect(hasty.describeQueue('outage')).rejects.toMatchObject({ retryable: true });
  } finally {
    cluster.signal('queue-default-1', 'SIGCONT');
  }
  await write('outage', 10, 20);
  await expect.poll(() => valuesOf(stayer.seen).slice(-10)).toEqual(range(10, 20));
});
