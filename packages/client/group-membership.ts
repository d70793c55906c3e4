import { type Lifetime, sleep } from '../protocol/lifetime.js';
import { LIMITS, tooMany } from '../protocol/limits.js';
import type { World } from '../protocol/ports.js';
import { LONG_GONE_MS, type Member, type Roster } from './group-roster.js';

const HEARTBEAT_MS = 1_000;
const SILENT_BEATS_MAX = 4;

/** One member's place in a group. There is no coordinator: each works out its share from the same roster. */
export class Membership {
  private readonly id: string;
  /** What it has seen of each other member. It counts its own heartbeats, so clocks need not agree. */
  private readonly watched = new Map<string, { at: number; silentBeats: number; alive: boolean }>();

  constructor(
    private readonly world: World,
    private readonly roster: Roster,
    private readonly partitionCount: number,
  ) {
    this.id = world.randomId();
  }

  /** Empty if the others have taken it for dead. */
  get owned(): readonly number[] {
    return this.roster.members.get(this.id)?.partitions ?? [];
  }

  get share(): number[] {
    const ids = [...new Set([...this.roster.members.keys(), this.id])].sort();
    return Array.from({ length: this.partitionCount }, (_, partition) => partition).filter(
      (partition) => ids[partition % ids.length] === this.id,
    );
  }

  /** What it could own now: its share, less what another has yet to give up. */
  get due(): number[] {
    const taken = [...this.roster.members].flatMap(([id, { partitions }]) => (id === this.id ? [] : partitions));
    return this.share.filter((partition) => !taken.includes(partition));
  }

  /** Whether it has its whole share, and no other member may turn out to be dead and leave it more. */
  get settled(): boolean {
    const others = [...this.roster.members.keys()].filter((id) => id !== this.id);
    return others.every((id) => this.watched.get(id)?.alive) && this.owned.join() === this.share.join();
  }

  async join(lifetime: Lifetime): Promise<void> {
    await this.roster.update((members) => {
      const gone = [...members].filter(([, { at }]) => this.world.now() - at > LONG_GONE_MS);
      if (members.size - gone.length >= LIMITS.groupMembers)
        throw tooMany(
          'members in a group',
          LIMITS.groupMembers,
          'More than its partitions would have nothing to read.',
        );
      return [...gone.map(([id]): [string, null] => [id, null]), this.entry([])];
    });
    void this.beat(lifetime);
  }

  /** Gives up all that is not in `kept`, and takes all that is due. */
  claim(kept: readonly number[]): Promise<void> {
    return this.roster.update(() => [
      this.entry([...new Set([...this.owned.filter((one) => kept.includes(one)), ...this.due])]),
    ]);
  }

  leave(): Promise<void> {
    return this.roster.update(() => [[this.id, null]]);
  }

  private entry(partitions: readonly number[]): [string, Member] {
    return [this.id, { at: this.world.now(), partitions: partitions.toSorted((a, b) => a - b) }];
  }

  private async beat(lifetime: Lifetime): Promise<void> {
    for (this.watch(); ; ) {
      await sleep(this.world, HEARTBEAT_MS, lifetime);
      if (lifetime.ended) return;
      const silent = this.watch();
      const dead = (members: Map<string, Member>): [string, null][] =>
        silent.filter((id) => members.get(id)?.at === this.watched.get(id)?.at).map((id) => [id, null]);
      // A heartbeat that fails is a missed one. The reads report whatever is wrong.
      await this.roster.update((members) => [...dead(members), this.entry(this.owned)]).catch(() => {});
    }
  }

  /** Gives those that have been silent too long. */
  private watch(): string[] {
    const { members } = this.roster;
    members.delete(this.id);
    for (const id of this.watched.keys()) if (!members.has(id)) this.watched.delete(id);
    for (const [id, { at }] of members) {
      const seen = this.watched.get(id);
      this.watched.set(
        id,
        seen?.at === at
          ? { ...seen, silentBeats: seen.silentBeats + 1 }
          : { at, silentBeats: 0, alive: seen !== undefined },
      );
    }
    return [...this.watched].filter(([, { silentBeats }]) => silentBeats >= SILENT_BEATS_MAX).map(([id]) => id);
  }
}
