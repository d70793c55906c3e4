import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../packages/client/public.js';
import type { TcpProxy } from '../support/proxy.js';
import { askEtcd, type EtcdMember } from '../support/servers.js';
import type { ChaosCluster, Link } from './cluster/cluster.js';
import type { Victim } from './cluster/victim.js';
import { eventually } from './patience.js';

export const FILLER_QUEUE = 'filler';

export interface Target {
  /** Faults with the same target never overlap. */
  readonly name: string;
  /** Injects the fault, holds it, and undoes it. */
  strike(holdMs: number): Promise<void>;
}

export interface FaultKind {
  readonly name: string;
  /** How many of each round of faults are of this kind. */
  readonly share: number;
  readonly holdMs: readonly [least: number, most: number];
  readonly targets: readonly Target[];
}

/** What the faults of the stores turned out to do. */
export class Effects {
  readonly electionPausesMs: number[] = [];
  disksReportedFull = 0;
}

export function faultKinds(cluster: ChaosCluster, client: Client, effects: Effects): FaultKind[] {
  const { victims, spared, serviceLinks, storeLinks, postgres, etcd, disk } = cluster;
  const mortal = victims.filter((victim) => !spared.includes(victim));
  const withTwins = victims.filter(({ id }) => /-\d$/.test(id));

  const processes = (some: Victim[], harm: (victim: Victim) => unknown, heal: (victim: Victim) => unknown) =>
    some.map((victim) =>
      target(
        victim.id,
        () => harm(victim),
        () => heal(victim),
      ),
    );
  const ending = (how: 'kill' | 'terminate') =>
    processes(
      mortal,
      (victim) => victim[how](),
      (victim) => victim.start(),
    );
  const freezing = (some: Victim[]) =>
    processes(
      some,
      (victim) => victim.signal('SIGSTOP'),
      (victim) => victim.signal('SIGCONT'),
    );
  const links = (some: Link[], harm: 'cut' | 'stall' | 'stallReplies' | 'dropReplies') =>
    some.map(({ name, proxies }) => {
      const each = (act: (proxy: TcpProxy) => void) => () => proxies.forEach(act);
      return target(
        name,
        each((proxy) => proxy[harm]()),
        each((proxy) => proxy.resume()),
      );
    });
  const allLinks = [...serviceLinks, ...storeLinks];

  async function loseLeader() {
    const leader = await etcd.killLeader();
    effects.electionPausesMs.push(await msUntilWritable(etcd.members.find((member) => member !== leader)!));
  }

  /** The store reuses its free pages first, so it takes large writes to make it meet the full disk. */
  async function fillDisk() {
    await disk.fill();
    try {
      for (;;) await client.append(FILLER_QUEUE, { value: 'x'.repeat(100_000) });
    } catch (error) {
      if (String(error).includes('is full')) effects.disksReportedFull++;
    }
  }

  const restartMembers = () => Promise.all(etcd.members.map((member) => member.start()));
  const kinds: [string, number, [number, number], Target[]][] = [
    ['SIGKILL', 5, [10, 2_000], ending('kill')],
    ['SIGTERM', 3, [10, 1_000], ending('terminate')],
    ['SIGSTOP', 3, [100, 4_000], freezing(victims)],
    ['long SIGSTOP', 1, [10_000, 70_000], freezing(withTwins)],
    ['cut between processes', 2, [1, 1], links(serviceLinks, 'cut')],
    ['cut to a store', 2, [1, 1], links(storeLinks, 'cut')],
    ['stall between processes', 1, [500, 12_000], links(serviceLinks, 'stall')],
    ['stall to a store', 1, [500, 12_000], links(storeLinks, 'stall')],
    ['late replies', 1, [500, 8_000], links(allLinks, 'stallReplies')],
    ['lost replies', 2, [100, 2_000], links(allLinks, 'dropReplies')],
    ['PostgreSQL restart', 1, [10, 1_500], [target('PostgreSQL', postgres.kill, postgres.restart)]],
    ['etcd restart', 1, [10, 1_500], [target('etcd', etcd.kill, restartMembers)]],
    ['etcd leader lost', 1, [500, 3_000], [target('etcd', loseLeader, restartMembers)]],
    ['full disk', disk.isMounted ? 1 : 0, [100, 1_500], [target('disk', fillDisk, () => disk.free())]],
  ];
  return kinds.map(([name, share, holdMs, targets]) => ({ name, share, holdMs, targets }));
}

function target(name: string, harm: () => unknown, heal: () => unknown): Target {
  return {
    name,
    async strike(holdMs) {
      await harm();
      await sleep(holdMs);
      await heal();
    },
  };
}

/** Asks etcd itself, with no Deadheat in between. A write sent during the election can hang, so none is awaited. */
async function msUntilWritable({ endpoint }: EtcdMember): Promise<number> {
  const startedAt = performance.now();
  let pauseMs: number | false = false;
  const write = async () => {
    await askEtcd(endpoint, 'kv/put', { key: btoa('election-probe') });
    pauseMs ||= performance.now() - startedAt;
  };
  const probe = async () => {
    write().catch(() => {});
    return pauseMs;
  };
  return eventually('a new etcd leader', probe, 25);
}
