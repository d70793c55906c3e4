import { Bell } from '../protocol/bell.js';
import { type DeadheatError, hasCode, rolledBack, toDeadheatError } from '../protocol/errors.js';
import { type Cursor, type Frame, type LogRef, Outcome, type Token } from '../protocol/generated/deadheat/v1/log.js';
import { backoffMs, Lifetime, sleep } from '../protocol/lifetime.js';
import { Entries } from './entries.js';
import { followWaitMs } from './follow-wait.js';
import type { Logs } from './logs.js';
import { asText, encodeSwap, type RegisterUpdate, readRegister } from './register.js';

type Change = [key: string, text: string | null];
/** Each key at most once. Null deletes. */
export type Changes = ReadonlyMap<Change[0], Change[1]> | readonly Change[];

/** One swap often follows another. The read that watches for its outcome waits this long to share its message. */
const NEXT_SWAP_MS = 5;

interface Update extends Omit<RegisterUpdate<string>, 'changes'> {
  readonly changes: Changes;
  /** Replaces all entries. */
  readonly whole?: Entries;
}

interface Attempt {
  readonly offset: number;
  readonly token: Token;
  readonly value: Buffer;
  readonly changes: Changes;
  won: boolean;
}

/** A copy of a register that follows it. It only ever shows a version that was committed. */
export class Mirror {
  /** -1 until it has loaded. */
  version = -1;
  value: Buffer | undefined;
  entries: Entries;
  /** Why it can't follow the register just now. */
  failure: DeadheatError | undefined;
  readonly changes = new Bell();
  /** How long it lets swaps gather after each read, unless somebody waits for one. */
  restMs = 0;
  /** Rings when somebody waits for a later version. */
  private readonly wanted = new Bell();
  private link: number | undefined;
  private writer: string;
  private sequence = 0;
  private attempt: Attempt | undefined;

  /**
   * `onChange` runs before anyone who waits on `changes`. It gets no changes when all entries were replaced. If it throws,
   * as for a value in a newer format, the mirror stays at its old version, on which no swap can win, and shows the failure.
   * If the store goes back in time, the mirror fails for good, unless it is to go back too and then call `onRestore`.
   */
  constructor(
    private readonly logs: Logs,
    private readonly log: LogRef,
    private readonly onChange: (changes: Changes | undefined) => void,
    private readonly onRestore?: () => void,
  ) {
    this.entries = new Entries(logs.world);
    this.writer = logs.world.randomId();
    void this.follow(logs.within(logs.lifetime, Infinity));
  }

  /** Whether the version that it shows came from its own swap. */
  get wonLast(): boolean {
    return this.attempt?.won === true && this.attempt.offset + 1 === this.version;
  }

  /** Waits until it has this version or a later one. */
  async reach(version: number, lifetime: Lifetime = this.logs.lifetime): Promise<void> {
    while (this.version < version) {
      if (this.failure) throw this.failure;
      lifetime.throwIfEnded();
      this.wanted.ring();
      await this.changes.wait(lifetime);
    }
  }

  /** Waits until it has every swap that was committed before the call. */
  async catchUp(logs: Logs = this.logs): Promise<void> {
    await this.reach((await logs.call(this.log, 'describe', {})).end);
  }

  /**
   * Races to commit on top of the version that it shows, and resolves when it shows a later one. False means that the swap
   * lost, or that compaction has hidden who won: either way the mirror has the truth. One swap at a time.
   */
  async swap(value: Buffer, changes: Changes, traceparent?: string): Promise<boolean> {
    const { version: offset, link } = this;
    const token = { writer: this.writer, sequence: ++this.sequence, pinned: false };
    const batch = encodeSwap(value, changes);
    const attempt: Attempt = { offset, token, value, changes, won: false };
    this.attempt = attempt;
    const race = new Lifetime(this.logs.lifetime);
    let failure: unknown;
    this.logs
      .within(race)
      .call(this.log, 'push', { token, batch, offset, link }, traceparent)
      .then((written) => {
        if (written.outcome !== Outcome.STORED || this.version !== offset) return;
        attempt.won = true;
        this.apply({ cursor: { offset: offset + 1, link: written.link }, value, changes });
      })
      .catch((error) => {
        failure = error;
        race.end();
      });
    try {
      await this.reach(offset + 1, race);
      return attempt.won;
    } catch (error) {
      // The swap may yet commit. Its caller has moved on, so its frame must then arrive whole, like a stranger's.
      this.writer = this.logs.world.randomId();
      this.attempt = undefined;
      throw failure ?? error;
    } finally {
      race.end();
    }
  }

  private async follow(logs: Logs): Promise<void> {
    for (let cursor: Cursor | undefined, failures = 0, restored = false, quiet = false; !logs.lifetime.ended; ) {
      try {
        const update: Update = cursor ? await this.readOn(logs, cursor, quiet) : await this.reload(logs);
        this.failure = undefined;
        if (restored) this.onRestore!();
        if (restored || update.cursor.offset > this.version) this.apply(update);
        quiet = update.cursor.offset === cursor?.offset;
        [cursor, failures, restored] = [update.cursor, 0, false];
        const afterMs = this.restMs || (this.attempt?.offset === this.version - 1 ? NEXT_SWAP_MS : 0);
        if (afterMs > 0) await this.wanted.wait(logs.lifetime, { world: logs.world, afterMs });
      } catch (error) {
        const wentBack = hasCode(error, 'STORE_ROLLED_BACK');
        if (wentBack && this.onRestore) restored = true;
        if ((wentBack && restored) || hasCode(error, 'RESYNC') || error === OMITTED_BUT_NEEDED) {
          cursor = undefined;
          continue;
        }
        this.failure = toDeadheatError(error);
        this.changes.ring();
        // Compaction would hide the evidence, and later swaps would then be folded into entries that the store never had.
        if (wentBack) return;
        await sleep(logs.world, backoffMs(logs.world, ++failures, 100, 5_000), logs.lifetime);
      }
    }
  }

  private async reload(logs: Logs): Promise<Update> {
    const whole = new Entries(logs.world);
    const batchOf = (frame: Frame): Buffer => {
      this.recognise(frame);
      return frame.batch;
    };
    return { ...(await readRegister(logs, this.log, undefined, { entryAt: asText, into: whole, batchOf })), whole };
  }

  /** Whether the frame is its own swap, which has then won, whatever became of the reply. */
  private recognise({ token }: Frame): boolean {
    const { attempt } = this;
    const own = attempt?.token.writer === token!.writer && attempt.token.sequence === token!.sequence;
    if (own) attempt.won = true;
    return own;
  }

  /** Its own swap, if that comes, is the first that it lacks, and needs no decoding. */
  private async readOn(logs: Logs, cursor: Cursor, quiet: boolean): Promise<Update> {
    let own: Attempt | undefined;
    const batchOf = (frame: Frame): Buffer | undefined => {
      // Its own swaps take it ahead of the cursor, so the log has not checked them.
      if (frame.end === this.version && frame.link !== this.link) throw rolledBack(`it lacks version ${frame.end}`);
      if (frame.end <= this.version) return undefined;
      if (this.recognise(frame)) {
        own = this.attempt;
        return undefined;
      }
      if (frame.batch.length === 0) throw OMITTED_BUT_NEEDED;
      return frame.batch;
    };
    const others = await readRegister(logs, this.log, cursor, {
      waitMs: followWaitMs(quiet),
      omitWriter: this.writer,
      entryAt: asText,
      batchOf,
    });
    if (!own) return others;
    if (!others.value) return { ...others, value: own.value, changes: own.changes };
    return { ...others, changes: new Map([...own.changes, ...others.changes]) };
  }

  private apply({ cursor, value, changes, whole }: Update): void {
    this.entries = whole ?? this.entries;
    for (const [key, entry] of changes) this.entries.set(key, entry);
    const { version, link } = this;
    [this.version, this.link, this.value] = [cursor.offset, cursor.link, value];
    try {
      this.onChange(whole ? undefined : changes);
    } catch (error) {
      [this.version, this.link] = [version, link];
      throw error;
    }
    this.changes.ring();
  }
}

/** A swap that was given up on has committed after all, and the read had asked to leave its batch out. */
const OMITTED_BUT_NEEDED = Symbol('omitted but needed');
