import type { Bell } from '../protocol/bell.js';
import { checkFormat, FORMATS } from '../protocol/formats.js';
import { REGISTER_POLICY } from '../protocol/policy.js';
import { groupsLog, type QueueEntry } from './catalog-entries.js';
import type { Logs } from './logs.js';
import { type Changes, Mirror } from './mirror.js';

/** A member that has been silent for longer than this, by the clock, is certainly gone. */
export const LONG_GONE_MS = 15_000;

/** Stored as JSON. */
export interface Member {
  /** Of its last heartbeat, by its own clock. */
  readonly at: number;
  /** No other member reads these until they are given up. */
  readonly partitions: readonly number[];
}

export function groupHoldName(group: string): string {
  return `group ${group}`;
}

/** A roster's entry is under a group's name, or under that, a slash and a member's id. */
export function groupOfRosterKey(key: string): string {
  return key.split('/', 1)[0]!;
}

/** Who is in one consumer group. Its positions are elsewhere: they are holds in the partitions. */
export class Roster {
  private readonly mirror: Mirror;
  private lastUpdate: Promise<unknown> = Promise.resolve();

  private constructor(
    logs: Logs,
    queue: QueueEntry,
    private readonly group: string,
  ) {
    this.mirror = new Mirror(logs, groupsLog(queue), () =>
      checkFormat('roster', this.mirror.value?.[0], `The list of the consumers of queue ${queue.name}`),
    );
  }

  /** It follows the register for as long as the logs' lifetime. */
  static async open(logs: Logs, queue: QueueEntry, group: string): Promise<Roster> {
    await logs.call(groupsLog(queue), 'create', REGISTER_POLICY);
    const roster = new Roster(logs, queue, group);
    await roster.mirror.catchUp();
    return roster;
  }

  get changes(): Bell {
    return this.mirror.changes;
  }

  /** Changes whenever the group's positions were set from outside. */
  get seekMark(): string | undefined {
    return this.mirror.entries.get(this.group);
  }

  get members(): Map<string, Member> {
    const prefix = `${this.group}/`;
    const own = [...this.mirror.entries].filter(([key]) => key.startsWith(prefix));
    return new Map(own.map(([key, text]) => [key.slice(prefix.length), JSON.parse(text)]));
  }

  /** `edit` runs on the latest members until its changes commit. Null removes a member. */
  update(edit: (members: Map<string, Member>) => [id: string, member: Member | null][]): Promise<void> {
    return this.swap(
      () =>
        new Map(edit(this.members).map(([id, member]) => [`${this.group}/${id}`, member && JSON.stringify(member)])),
    );
  }

  markSeek(mark: string | null): Promise<void> {
    return this.swap(() => new Map([[this.group, mark]]));
  }

  private swap(changes: () => Changes): Promise<void> {
    const update = this.lastUpdate.then(async () => {
      while (!(await this.mirror.swap(Buffer.of(FORMATS.roster), changes()))) {
        // Another member got in first.
      }
    });
    this.lastUpdate = update.catch(() => {});
    return update;
  }
}
