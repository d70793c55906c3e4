import { clockOf, dueTimeOf, isTimerAt, parseTimer, timerEntryKey, timerText } from '../../client/state-entries.js';
import type { Timer } from '../../sdk/context.js';
import { ENTRY_OVERHEAD_BYTES, type Overlay } from './overlay.js';
import { TimeHeap } from './time-heap.js';

const TEXT_BYTES = 14;

type Clock = Timer['time'];

/** A timer that the step has looked at. */
interface Slot {
  readonly entryKey: string;
  readonly key: string | null;
  readonly name: string;
  at: number;
  /** Undefined while it is not set. */
  time: Clock | undefined;
  changed: boolean;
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
  /** The last that was found first on an agenda. It is asked for several times before it fires. */
  private found: Slot | undefined;

  constructor(private readonly overlay: Overlay) {}

  get(key: string | null, name: string): number | undefined {
    const { at, time } = this.slotOf(key, name);
    return time && at;
  }

  set(key: string | null, name: string, at: number, time: Clock): void {
    const slot = this.slotOf(key, name);
    if (slot.at === at && slot.time === time) return;
    this.change(slot, at, time);
    this.on(time).own.add(at, slot);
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
    return slot && { key: slot.key, name: slot.name, at: slot.at, time };
  }

  firstAt(time: Clock): number {
    return this.first(time, Infinity)?.at ?? Infinity;
  }

  encode(): void {
    const { overlay } = this;
    for (const slot of this.changed) {
      const { entryKey, at, time } = slot;
      overlay.set(entryKey, time ? timerText(time, at) : null);
      if (time) overlay.index.timers[time].add(at, entryKey);
      slot.changed = false;
    }
  }

  private on(time: Clock): Line {
    return time === 'event' ? this.event : this.processing;
  }

  private lineOf(time: Clock): Line {
    return {
      own: new TimeHeap(entryKeyOf),
      ownHolds: (slot, at) => slot.time === time && slot.at === at,
      committedHolds: (entryKey, at) => {
        const slot = this.found?.entryKey === entryKey ? this.found : this.slotAt(entryKey, time, at);
        if (!slot || slot.changed || slot.time !== time || slot.at !== at) return false;
        this.found = slot;
        return true;
      },
    };
  }

  private change(slot: Slot, at: number, time: Slot['time']): void {
    if (!slot.changed) {
      this.overlay.bytes += slot.entryKey.length + TEXT_BYTES + ENTRY_OVERHEAD_BYTES;
      this.changed.push(slot);
    }
    slot.at = at;
    slot.time = time;
    slot.changed = true;
  }

  private slotOf(key: string | null, name: string): Slot {
    const slots = this.slotsNamed(name);
    let slot = slots.get(key);
    if (!slot) {
      const entryKey = timerEntryKey(key, name);
      const text = this.overlay.get(entryKey);
      slot = {
        entryKey,
        key,
        name,
        at: text ? dueTimeOf(text) : 0,
        time: text ? clockOf(text) : undefined,
        changed: false,
      };
      slots.set(key, slot);
    }
    return slot;
  }

  /** Undefined if the hint is stale. */
  private slotAt(entryKey: string, time: Clock, at: number): Slot | undefined {
    const text = this.overlay.get(entryKey);
    if (!isTimerAt(text, time, at)) return undefined;
    const { key, name } = parseTimer(entryKey, text);
    const slots = this.slotsNamed(name);
    let slot = slots.get(key);
    if (!slot) {
      slot = { entryKey, key, name, at, time, changed: false };
      slots.set(key, slot);
    }
    return slot;
  }

  private slotsNamed(name: string): Map<string | null, Slot> {
    return this.byName.get(name) ?? this.byName.set(name, new Map()).get(name)!;
  }
}

/** The timers of one clock. */
interface Line {
  /** Those that the step has set. Like an agenda, it holds hints. */
  readonly own: TimeHeap<Slot>;
  ownHolds(slot: Slot, at: number): boolean;
  committedHolds(entryKey: string, at: number): boolean;
}
