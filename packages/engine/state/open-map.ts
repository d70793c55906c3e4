import { clearedMarkKey, mapEntryKey } from '../../client/state-entries.js';
import { writeJson } from '../../protocol/json-write.js';
import type { MapKey } from '../../sdk/context.js';
import { ENTRY_OVERHEAD_BYTES, NEW_VALUE_BYTES, type Overlay } from './overlay.js';
import type { Shelf } from './shelves.js';

/** Up to this size, deleting each entry is cheaper than a mark and a later sweep. */
const CLEARS_BY_ENTRY_MAX = 16;
const DELETED = Symbol('deleted');

/** One key's map as one step sees it: the entries that it has touched, as plain values. */
export class OpenMap {
  shelf: Shelf;
  private readonly touched = new Map<MapKey, unknown>();
  /** The keys that the step has added and the committed map lacks. Deleting one leaves nothing to write. */
  private added: Set<MapKey> | undefined;

  constructor(
    private readonly overlay: Overlay,
    key: string | null,
    name: string,
  ) {
    this.shelf = overlay.index.shelves.open(key, name);
  }

  get(mapKey: MapKey): unknown {
    const touched = this.touched.get(mapKey);
    if (touched !== undefined) return touched === DELETED ? undefined : touched;
    if (this.shelf.keys.size === 0) return undefined;
    const text = this.overlay.index.entries.get(mapEntryKey(this.shelf.prefix, mapKey));
    if (text === undefined) return undefined;
    const value: unknown = JSON.parse(text);
    // Only an object can be changed in place.
    if (typeof value === 'object' && value !== null) this.touch(mapKey, value, text.length);
    return value;
  }

  has(mapKey: MapKey): boolean {
    return this.shelf.keys.above(mapKey, true) === mapKey;
  }

  set(mapKey: MapKey, value: unknown): void {
    const { keys } = this.shelf;
    const { size } = keys;
    keys.add(mapKey);
    if (keys.size > size && !this.touched.has(mapKey)) {
      this.added ??= new Set();
      this.added.add(mapKey);
    }
    this.touch(mapKey, value, typeof value === 'string' ? Math.max(value.length, NEW_VALUE_BYTES) : NEW_VALUE_BYTES);
  }

  delete(mapKey: MapKey): boolean {
    const { keys } = this.shelf;
    const { size } = keys;
    keys.delete(mapKey);
    if (keys.size === size) return false;
    if (!this.added?.delete(mapKey)) this.touch(mapKey, DELETED, 0);
    else {
      this.touched.delete(mapKey);
      this.overlay.bytes -= this.bytesOf(mapKey, NEW_VALUE_BYTES);
    }
    return true;
  }

  clear(): void {
    const { keys, key, name, prefix } = this.shelf;
    if (keys.size <= CLEARS_BY_ENTRY_MAX) {
      while (keys.size > 0) this.delete(keys.above(undefined)!);
      return;
    }
    const { entries, shelves } = this.overlay.index;
    for (const mapKey of this.touched.keys()) {
      if (entries.has(mapEntryKey(prefix, mapKey))) keys.add(mapKey);
      else keys.delete(mapKey);
    }
    this.touched.clear();
    this.added = undefined;
    if (keys.size === 0) return;
    this.overlay.set(clearedMarkKey(prefix), '');
    shelves.cleared.add(this.shelf);
    this.shelf = shelves.open(key, name);
  }

  encode(): void {
    const { prefix, name } = this.shelf;
    const label = `A value in map ${name}`;
    for (const [mapKey, value] of this.touched) {
      const entryKey = mapEntryKey(prefix, mapKey);
      if (this.added?.has(mapKey)) this.overlay.replace(entryKey, undefined, writeJson(value, label));
      else this.overlay.set(entryKey, value === DELETED ? null : writeJson(value, label));
    }
  }

  /** Leaves the index as the committed entries are. */
  close(committed: boolean): void {
    const { entries, shelves } = this.overlay.index;
    for (const mapKey of committed ? [] : this.touched.keys()) {
      const entryKey = mapEntryKey(this.shelf.prefix, mapKey);
      shelves.note(entryKey, entries.has(entryKey));
    }
    shelves.tidy(this.shelf);
  }

  private touch(mapKey: MapKey, value: unknown, valueBytes: number): void {
    const { size } = this.touched;
    this.touched.set(mapKey, value);
    if (this.touched.size > size) this.overlay.bytes += this.bytesOf(mapKey, valueBytes);
  }

  private bytesOf(mapKey: MapKey, valueBytes: number): number {
    const keyBytes = this.shelf.prefix.length + (typeof mapKey === 'string' ? mapKey.length : 14);
    return keyBytes + valueBytes + ENTRY_OVERHEAD_BYTES;
  }
}
