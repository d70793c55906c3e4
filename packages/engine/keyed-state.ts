import { entryKeyOf } from '../client/handler-state.js';
import type { Changes } from '../client/mirror.js';
import { writeJson } from '../protocol/json-write.js';

const CLEARED = Symbol('cleared');
/** A guess at a new key's size, until it is encoded. */
const NEW_KEY_BYTES = 64;

/** The keys that one step has touched, as plain objects over the committed text. Losing just drops it. */
export class KeyedState {
  /** Roughly what its changes will take. */
  bytes = 0;
  private readonly touched = new Map<string | null, unknown>();

  constructor(
    private readonly committed: ReadonlyMap<string, string>,
    private readonly initial: (() => unknown) | undefined,
  ) {}

  get(key: string | null): unknown {
    const touched = this.touched.get(key);
    if (touched !== undefined && touched !== CLEARED) return touched;
    const text = (touched === CLEARED ? undefined : this.committed.get(entryKeyOf(key))) ?? this.initialText();
    if (text === undefined) return undefined;
    const state: unknown = JSON.parse(text);
    this.touch(key, state, text.length);
    return state;
  }

  /** Undefined deletes the key's state. */
  set(key: string | null, state: unknown): void {
    this.touch(key, state === undefined ? CLEARED : state, NEW_KEY_BYTES);
  }

  /** Only what differs from the committed state. */
  changes(): Changes {
    const changes: Changes = new Map();
    for (const [key, state] of this.touched) {
      const entryKey = entryKeyOf(key);
      const text = state === CLEARED ? null : writeJson(state, 'state');
      const before = this.committed.get(entryKey) ?? null;
      // A new key is copied, or it would keep in memory the batch's text that it was sliced from.
      if (text !== before) changes.set(before === null ? Buffer.from(entryKey).toString() : entryKey, text);
    }
    return changes;
  }

  private touch(key: string | null, state: unknown, stateBytes: number): void {
    const { size } = this.touched;
    this.touched.set(key, state);
    if (this.touched.size > size) this.bytes += (key?.length ?? 0) + stateBytes + 20;
  }

  /** Going through text keeps two keys from sharing one object. */
  private initialText(): string | undefined {
    const state = this.initial?.();
    return state === undefined ? undefined : writeJson(state, 'state');
  }
}
