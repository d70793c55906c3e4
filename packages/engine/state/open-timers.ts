import { clockOf, dueTimeOf, isTimerAt, parseTimer, timerEntryKey, timerText } from '../../client/state-entries.js';
import type { Timer } from '../../sdk/context.js';
import { ENTRY_OVERHEAD_BYTES, type Overlay } from './overlay.js';
import { TimeHeap } from './time-heap.js';

const TEXT_BYTES = 14;

type Clock = Timer['time'];

/** A timer that the step has looked at. */
class Slot {
  at: number;
  /** Undefined while it is not set. */
  time: Clock | undefined;
  changed = false;
  private readonly committedAt: number;
  private readonly committedTime: Clock | undefined;
  /** Whether its committed time may have been taken off the agenda. */
  passedOver = false;

  constructor(
    readonly entryKey: string,
    readonly key: string | null,
    readonly name: string,
    readonly committed: string | undefined,
  ) {
    this.at = committed === undefined ? 0 : dueTimeOf(committed);
    this.time = committed === undefined ? undefined : clockOf(committed);
    this.committedAt = this.at;
    this.committedTime = this.time;
  }

  /** What writing it would take. Nothing if it is as it was. */
  get bytes(): number {
    const same = this.time === this.committedTime && (this.time === undefined || this.at === this.committedAt);
    return same ? 0 : this.entryKey.length + TEXT_BYTES + ENTRY_OVERHEAD_BYTES;
  }

  /** For one that is set. */
  get isOnAgenda(): boolean {
    return this.bytes === 0 && !this.passedOver;
  }

  isAt(time: Clock, at: number): boolean {
    return this.time === time && this.at === at;
  }
}

/** The timers of one clock. */
interface Line {
  /** Those that the step has set. Like an agenda, it holds hints. */
  readonly own: TimeHeap<Slot>;
  ownHolds(slot: Slot, at: number): boolean;
  committedHolds(entryKey: string, at: number): boolean;
}

const entryKeyOf = ({ entryKey }: Slot): string => entryKey;

/**
 * A shard's timers as one step sees them. A window moves its timer with every record, so the step keeps those that it
 * sets to itself, and they become text and go on the shard's agenda only once, at its end.
 */
export class OpenTimers {
  private readonly byName = new Map<string, Map<string | null, Slot>>();
  private readonly changed: Slot[] = [];
  private readonly event = this.lineOf('event');
  private readonly processing = this.lineOf('processing');
  /** The last that was used, and the last that was first on an agenda. Each is asked for several times in a row. */
  private used: Slot | undefined;
  private found: Slot | undefined;

  constructor(private readonly overlay: Overlay) {}

  get(key: string | null, name: string): number | undefined {
    const { at, time } = this.slotOf(key, name);
    return time && at;
  }

  set(key: string | null, name: string, at: number, time: Clock): void {
    const slot = this.slotOf(key, name);
    if (slot.isAt(time, at)) return;
    this.change(slot, at, time);
    if (!slot.isOnAgenda) this.on(time).own.add(at, slot);
  }

  clear(key: string | null, name: string): void {
    const slot = this.slotOf(key, name);
    if (slot.time) this.change(slot, slot.at, undefined);
  }

  /** The earliest, if it is no later than `through`. */
  first(time: Clock, through: number): Timer | undefined {
    const { own, ownHolds, committedHolds } = this.on(time);
    const agenda = this.overlay.index.timers[time];
    let slot = own.first(through, ownHolds);
    const entryKey = agenda.first(slot ? slot.at : through, committedHolds);
    if (entryKey !== undefined && (!slot || agenda.earliest < slot.at || entryKey < slot.entryKey)) slot = this.found;
    if (!slot) return undefined;
    this.used = slot;
    return { key: slot.key, name: slot.name, at: slot.at, time };
  }

  firstAt(time: Clock): number {
    return this.first(time, Infinity)?.at ?? Infinity;
  }

  encode(): void {
    const { overlay } = this;
    for (const slot of this.changed) {
      const { entryKey, at, time, committed } = slot;
      if (slot.bytes > 0) overlay.replace(entryKey, committed, time && timerText(time, at));
      if (time && !slot.isOnAgenda) overlay.index.timers[time].propose(at, entryKey);
    }
  }

  private on(time: Clock): Line {
    return time === 'event' ? this.event : this.processing;
  }

  private lineOf(time: Clock): Line {
    return {
      own: new TimeHeap(entryKeyOf),
      ownHolds: (slot, at) => slot.isAt(time, at),
      committedHolds: (entryKey, at) => {
        const slot = this.found?.entryKey === entryKey ? this.found : this.hinted(entryKey, time, at);
        if (!slot) return false;
        this.found = slot;
        slot.passedOver ||= !slot.isAt(time, at);
        return slot.isAt(time, at);
      },
    };
  }

  private change(slot: Slot, at: number, time: Slot['time']): void {
    const before = slot.bytes;
    if (!slot.changed) this.changed.push(slot);
    slot.at = at;
    slot.time = time;
    slot.changed = true;
    this.overlay.bytes += slot.bytes - before;
  }

  private slotOf(key: string | null, name: string): Slot {
    if (this.used?.key === key && this.used.name === name) return this.used;
    const slots = this.slotsNamed(name);
    this.used = slots.get(key);
    if (!this.used) {
      const entryKey = timerEntryKey(key, name);
      this.used = new Slot(entryKey, key, name, this.overlay.index.entries.get(entryKey));
      slots.set(key, this.used);
    }
    return this.used;
  }

  /** Undefined if the hint is stale. */
  private hinted(entryKey: string, time: Clock, at: number): Slot | undefined {
    const text = this.overlay.index.entries.get(entryKey);
    if (!isTimerAt(text, time, at)) return undefined;
    const { key, name } = parseTimer(entryKey, text);
    const slots = this.slotsNamed(name);
    let slot = slots.get(key);
    if (!slot) {
      slot = new Slot(entryKey, key, name, text);
      slots.set(key, slot);
    }
    return slot;
  }

  private slotsNamed(name: string): Map<string | null, Slot> {
    return this.byName.get(name) ?? this.byName.set(name, new Map()).get(name)!;
  }
}
