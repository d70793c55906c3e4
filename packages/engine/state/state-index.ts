import type { Entries } from '../../client/entries.js';
import type { Changes } from '../../client/mirror.js';
import { clockOf, dueTimeOf, entryKeyOf, INITIALS, isTimerAt, kindOf, stampOf } from '../../client/state-entries.js';
import type { Timer } from '../../sdk/context.js';
import { Agenda } from './agenda.js';
import { Shelves } from './shelves.js';

/** Two strings and a slot in the register's copy. Timers and maps also have a place in this index. */
const STATE_OVERHEAD_BYTES = 100;
const INDEXED_OVERHEAD_BYTES = 160;
const STALE_HINTS_MIN = 1_024;

/** The size of a shard's state. */
export class Tally {
  constructor(
    public bytes = 0,
    public timers = 0,
  ) {}

  count(entryKey: string, text: string | undefined, sign: 1 | -1): void {
    if (text === undefined) return;
    const kind = kindOf(entryKey);
    const overhead = kind === 'state' ? STATE_OVERHEAD_BYTES : INDEXED_OVERHEAD_BYTES;
    this.bytes += sign * (entryKey.length + text.length + overhead);
    if (kind === 'timer') this.timers += sign;
  }
}

/**
 * The ways into a shard's entries other than by key: maps in order, timers by time, and keys by their last use.
 * The open step changes it in place, and puts it back in line with the committed entries unless it wins.
 */
export class StateIndex {
  readonly shelves = new Shelves();
  timers!: Record<Timer['time'], Agenda>;
  /** Empty without a time to live. */
  uses!: Agenda;
  tally: Tally;

  constructor(
    readonly entries: Entries,
    private readonly tracksUses: boolean,
    /** Counted if the last step doesn't say. */
    tally: Tally | undefined,
  ) {
    this.tally = tally ?? new Tally();
    if (!tally) for (const [entryKey, text] of entries) this.tally.count(entryKey, text, 1);
    for (const [entryKey] of entries.beginningWith(INITIALS.map)) this.shelves.note(entryKey, true);
    this.fillAgendas();
  }

  /** Takes in a twin's step. */
  adopt(changes: Changes): void {
    for (const [entryKey, text] of changes) {
      if (kindOf(entryKey) === 'map') this.shelves.note(entryKey, text !== null);
      else if (text !== null) this.hint(entryKey, text);
    }
  }

  hint(entryKey: string, text: string): void {
    const kind = kindOf(entryKey);
    if (kind === 'timer') this.timers[clockOf(text)].add(dueTimeOf(text), entryKey);
    else if (kind === 'state' && this.tracksUses) this.uses.add(stampOf(text).usedAt, entryKey);
  }

  /** Ends a step's use of the agendas. */
  settle(committed: boolean): void {
    const agendas = [this.timers.event, this.timers.processing, this.uses];
    let hints = 0;
    for (const agenda of agendas) {
      if (committed) agenda.keepChanges();
      else agenda.undoChanges();
      hints += agenda.size;
    }
    // Refilling walks all entries, so it waits until stale hints are many beside those.
    const needed = this.tally.timers + (this.tracksUses ? this.entries.size : 0);
    if (hints > needed + this.entries.size + STALE_HINTS_MIN) this.fillAgendas();
  }

  private fillAgendas(): void {
    const { entries } = this;
    const timersOn = (time: Timer['time']): Agenda =>
      new Agenda((entryKey, at) => isTimerAt(entries.get(entryKey), time, at));
    this.timers = { event: timersOn('event'), processing: timersOn('processing') };
    this.uses = new Agenda((entryKey, usedAt) => stampOf(entries.get(entryKey)).usedAt === usedAt);
    if (this.tally.timers === 0 && !this.tracksUses) return;
    const initials = INITIALS.timer + (this.tracksUses ? INITIALS.state : '');
    for (const [entryKey, text] of this.entries.beginningWith(initials)) this.hint(entryKey, text);
    if (!this.tracksUses) return;
    // A key that had only maps before there was a time to live has no stamp.
    for (const key of this.shelves.owners) if (!this.entries.has(entryKeyOf(key))) this.uses.add(0, entryKeyOf(key));
  }
}
