import { entryKeyOf, jsonOf, type Stamp, stamped, stampOf } from '../../client/state-entries.js';
import { writeJson } from '../../protocol/json-write.js';
import { OpenMap } from './open-map.js';
import { ENTRY_OVERHEAD_BYTES, NEW_VALUE_BYTES, type Overlay } from './overlay.js';
import { detached } from './shelves.js';

const UNREAD = Symbol('unread');

/** The keys that one step has touched, as plain objects over the committed text. Losing just drops it. */
export class KeyedState {
  private readonly keys = new Map<string | null, OpenKey>();

  constructor(
    readonly overlay: Overlay,
    private readonly initial: (() => unknown) | undefined,
    /** For each key that the step opens, if the handler has a version or a time to live. */
    readonly stamp: Stamp | undefined,
  ) {}

  isOpen(key: string | null): boolean {
    return this.keys.has(key);
  }

  open(key: string | null): OpenKey {
    let opened = this.keys.get(key);
    if (!opened) {
      opened = new OpenKey(this, key);
      this.keys.set(key, opened);
    }
    return opened;
  }

  encode(): void {
    for (const opened of this.keys.values()) opened.encode();
  }

  close(committed: boolean): void {
    for (const opened of this.keys.values()) opened.close(committed);
  }

  /** Going through text keeps two keys from sharing one object. */
  initialState(): unknown {
    const state = this.initial?.();
    return state === undefined ? undefined : JSON.parse(writeJson(state, 'state'));
  }
}

/** One key's state and maps in one step. */
export class OpenKey {
  private readonly entryKey: string;
  private readonly text: string | undefined;
  /** Undefined once it is cleared. */
  private value: unknown = UNREAD;
  private maps: Map<string, OpenMap> | undefined;
  private counted = false;

  constructor(
    private readonly owner: KeyedState,
    private readonly key: string | null,
  ) {
    const { overlay } = owner;
    this.entryKey = entryKeyOf(key);
    this.text = overlay.index.entries.get(this.entryKey);
    if (this.text !== undefined || owner.stamp) this.count();
  }

  get committedStamp(): Stamp {
    return stampOf(this.text);
  }

  /** Whether it has state or maps. */
  get exists(): boolean {
    return (this.value === UNREAD ? jsonOf(this.text) : this.value) !== undefined || this.hasMaps;
  }

  /** Undefined if it has none. */
  get stored(): unknown {
    if (this.value === UNREAD) {
      const json = jsonOf(this.text);
      this.count();
      this.value = json === undefined ? undefined : JSON.parse(json);
    }
    return this.value;
  }

  get state(): unknown {
    if (this.stored === undefined) this.value = this.owner.initialState();
    return this.value;
  }

  /** Undefined deletes it. */
  set state(state: unknown) {
    this.count();
    this.value = state;
  }

  map(name: string): OpenMap {
    this.maps ??= new Map();
    let map = this.maps.get(name);
    if (!map) {
      map = new OpenMap(this.owner.overlay, this.key, name);
      this.maps.set(name, map);
    }
    return map;
  }

  clear(): void {
    this.state = undefined;
    for (const { name } of this.owner.overlay.index.shelves.filled(this.key)) this.map(name).clear();
  }

  encode(): void {
    const { overlay, stamp } = this.owner;
    const { value } = this;
    if (this.maps) for (const map of this.maps.values()) map.encode();
    const json = value === UNREAD ? jsonOf(this.text) : value === undefined ? undefined : writeJson(value, 'state');
    const text = stamp && (json !== undefined || this.hasMaps) ? stamped(stamp, json) : json;
    if (text === this.text) return;
    const entryKey = this.text === undefined ? detached(this.entryKey) : this.entryKey;
    overlay.replace(entryKey, this.text, text);
    if (stamp && text !== undefined) overlay.index.hint(entryKey, text);
  }

  close(committed: boolean): void {
    if (this.maps) for (const map of this.maps.values()) map.close(committed);
  }

  /** A key that uses only maps writes no entry of its own. */
  private count(): void {
    if (this.counted) return;
    this.counted = true;
    this.owner.overlay.bytes += this.entryKey.length + (this.text?.length ?? NEW_VALUE_BYTES) + ENTRY_OVERHEAD_BYTES;
  }

  private get hasMaps(): boolean {
    return this.owner.overlay.index.shelves.filled(this.key).length > 0;
  }
}
