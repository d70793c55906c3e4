import { Bell } from '../protocol/bell.js';
import type { Frame } from '../protocol/generated/deadheat/v1/log.js';
import type { World } from '../protocol/ports.js';
import type { BlobQuery, Store } from '../store/store.js';
import { Draft } from './draft.js';
import { type Head, isAway } from './head.js';
import { type Excerpt, openSnapshot, type Snapshot } from './snapshot.js';
import { Tail, type TailBudget } from './tail.js';
import type { Turnstile } from './turnstile.js';

export const LOG_CELL_PREFIX = 'log/';
/** With a full head, this fits what a store takes in one commit. */
export const COMMIT_BYTES_MAX = 1_300_000;
export const CHANGE_OVERHEAD_BYTES = 128;

export interface Change<T> {
  /** How much it adds to a commit. */
  readonly bytes?: number;
  /** Its answer, if a head that may be out of date proves one that can never change. */
  known?(head: Head): T | undefined;
  /** May run more than once. It throws before it touches the draft, or not at all. */
  apply(draft: Draft): T;
}

interface Waiting {
  readonly change: Change<unknown>;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

export interface LogSurroundings {
  readonly world: World;
  readonly store: Store;
  readonly tails: TailBudget;
  /** For reads of blobs from the store. */
  readonly loads: Turnstile;
  committed(log: Log): void;
}

/** One process's handle on a log. Any number of processes may have one: the store's compare-and-swap orders them. */
export class Log {
  /** Rings when the head has changed, or may have. */
  readonly changes = new Bell();
  /** The latest head seen, and the tail that goes with it. */
  head: Head | undefined;
  private version = 0;
  private readonly tail: Tail;
  /** Counts the reasons to think that the store has moved on. The head is stale until a read or commit settles them. */
  private doubts = 1;
  private doubtsSettled = 0;
  private versionInFlight = 0;
  private catchingUp = false;
  private committing = false;
  private readonly waiting: Waiting[] = [];

  constructor(
    readonly id: string,
    private readonly surroundings: LogSurroundings,
  ) {
    this.tail = new Tail(surroundings.tails);
  }

  get world(): World {
    return this.surroundings.world;
  }

  get stale(): boolean {
    return this.doubtsSettled < this.doubts;
  }

  get busy(): boolean {
    return this.committing || this.changes.awaited;
  }

  /** Resolves once the change is durable, or its answer has been checked with the store. */
  change<T>(change: Change<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const waiting = { change, resolve, reject };
      if (this.answeredFromCache(waiting)) return;
      this.waiting.push(waiting);
      if (!this.committing) void this.commitAll();
    });
  }

  /** What the log held at some recent moment, if that is in memory. A log that was away may have come back. */
  cached(offset: number): Excerpt | undefined {
    if (!this.head || this.stale || offset > this.head.end || isAway(this.head)) return undefined;
    const frames = offset === this.head.end ? [] : this.tail.from(offset);
    return frames && { head: this.head, frames, through: this.head.end };
  }

  /** What the log holds now. */
  load(query?: BlobQuery): Promise<Snapshot> {
    return query ? this.surroundings.loads.pass(() => this.loadNow(query)) : this.loadNow();
  }

  /** Another process may have committed this version, or any if none is given. */
  hint(version = Infinity): void {
    if (version <= this.version || version === this.versionInFlight) return;
    this.doubts++;
    if (!this.catchingUp) void this.catchUp();
  }

  forget(): void {
    this.tail.clear();
  }

  private get cell(): string {
    return LOG_CELL_PREFIX + this.id;
  }

  private async loadNow(query?: BlobQuery): Promise<Snapshot> {
    const { version, doubts } = this;
    const snapshot = openSnapshot(await this.surroundings.store.read(this.cell, query), query?.after ?? 0);
    // An older version is the truth only if nothing newer was learnt meanwhile. Then the store has gone back.
    if (snapshot.version > this.version || (snapshot.version < this.version && this.version === version)) {
      const known = this.head?.end ?? 0;
      const reachesEnd = query !== undefined && snapshot.through === snapshot.head?.end;
      const news = reachesEnd && query.after <= known ? snapshot.frames.filter((frame) => frame.end > known) : [];
      this.adopt(snapshot.version, snapshot.head, news);
    }
    this.doubtsSettled = Math.max(this.doubtsSettled, doubts);
    return snapshot;
  }

  /** One read serves all the readers who wait, so it goes before those who are behind. */
  private async catchUp(): Promise<void> {
    this.catchingUp = true;
    try {
      while (this.stale && this.changes.awaited)
        await this.loadNow({ after: this.head?.end ?? 0, bytesMax: COMMIT_BYTES_MAX });
    } catch {
      // The readers meet the failure themselves.
      this.changes.ring();
    }
    this.catchingUp = false;
  }

  private adopt(version: number, head: Head | undefined, news: readonly Frame[]): void {
    const linkBefore = news[0]?.previousLink ?? head?.link;
    if (head?.cleanings !== this.head?.cleanings || linkBefore !== this.head?.link) this.tail.clear();
    this.tail.extend(news);
    [this.version, this.head] = [version, head];
    this.changes.ring();
  }

  private answeredFromCache({ change, resolve }: Waiting): boolean {
    const answer = this.head && !this.head.deleted && !this.stale ? change.known?.(this.head) : undefined;
    if (answer !== undefined) resolve(answer);
    return answer !== undefined;
  }

  /** Changes that arrive during one commit share the next. */
  private async commitAll(): Promise<void> {
    this.committing = true;
    while (this.waiting.length > 0) {
      const group = this.takeGroup();
      try {
        if (group.length > 0) await this.commit(group);
      } catch (error) {
        for (const { reject } of group) reject(error);
        this.hint();
      }
    }
    this.committing = false;
  }

  private takeGroup(): Waiting[] {
    let bytes = 0;
    const overflow = this.waiting.findIndex(({ change }, index) => {
      bytes += (change.bytes ?? 0) + CHANGE_OVERHEAD_BYTES;
      return index > 0 && bytes > COMMIT_BYTES_MAX;
    });
    return this.waiting.splice(0, overflow < 0 ? Infinity : overflow).filter((one) => !this.answeredFromCache(one));
  }

  private async commit(group: readonly Waiting[]): Promise<void> {
    for (let checked = this.stale; ; checked = true) {
      if (checked) await this.load();
      const draft = new Draft(this.head, this.world.now());
      const answers = group.map(({ change, resolve, reject }) => {
        try {
          const answer = change.apply(draft);
          return () => resolve(answer);
        } catch (error) {
          return () => reject(error);
        }
      });
      // Every answer rests on the head, so none is given until the store has confirmed that head.
      if (draft.changed ? await this.swapIn(draft) : checked) {
        for (const answer of answers) answer();
        return;
      }
    }
  }

  private async swapIn(draft: Draft): Promise<boolean> {
    const { version: expected, doubts, world } = this;
    // Versions follow the clock, so a store that went back never comes to an old version again.
    const version = Math.max(expected + 1, world.now() * 1000) + Math.floor(world.random() * 64);
    this.versionInFlight = version;
    if (!(await this.surroundings.store.commit(this.cell, expected, draft.toCommit(version)))) return false;
    this.doubtsSettled = Math.max(this.doubtsSettled, doubts);
    if (this.version === expected) this.adopt(version, draft.stored, draft.frames);
    this.surroundings.committed(this);
    return true;
  }
}
