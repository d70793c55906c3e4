import type { MapKey, Timer } from '../sdk/context.js';

// How a handler's state lies in its shard's register. A form here is never removed or given another meaning.
//
//   v KEY, or n for no key      the state as JSON, after a stamp if the handler has a version or a time to live
//   t OWNER NAME                a timer: p or e for its clock, and its time
//   m OWNER NAME EPOCH # NUMBER a map's entry as JSON, or with $ STRING
//   m OWNER NAME EPOCH !        says that the map was cleared, and that this epoch's entries only wait to be deleted
//
// OWNER and a map's NAME are a length, a colon and the text. The OWNER of keyless records is -:

type Key = string | null;

/** The first characters of each kind's entry keys. */
export const INITIALS = { state: 'vn', timer: 't', map: 'm' } as const;

export function entryKeyOf(key: Key): string {
  return key === null ? 'n' : `v${key}`;
}

export function timerEntryKey(key: Key, name: string): string {
  return `t${ownerOf(key)}${name}`;
}

export function timerText(time: Timer['time'], at: number): string {
  return (time === 'event' ? 'e' : 'p') + at;
}

export function clockOf(timerText: string): Timer['time'] {
  return timerText[0] === 'e' ? 'event' : 'processing';
}

export function dueTimeOf(timerText: string): number {
  return timerText[1] === '-' ? -digitsAt(timerText, 2, timerText.length) : digitsAt(timerText, 1, timerText.length);
}

export function isTimerAt(text: string | undefined, time: Timer['time'], at: number): text is string {
  return text !== undefined && clockOf(text) === time && dueTimeOf(text) === at;
}

export function mapPrefix(key: Key, name: string, epoch: number): string {
  return `m${ownerOf(key)}${name.length}:${name}${epoch}`;
}

export function mapEntryKey(prefix: string, mapKey: MapKey): string {
  return prefix + (typeof mapKey === 'number' ? '#' : '$') + mapKey;
}

export function clearedMarkKey(prefix: string): string {
  return `${prefix}!`;
}

export function kindOf(entryKey: string): 'state' | 'timer' | 'map' {
  return entryKey[0] === INITIALS.timer ? 'timer' : entryKey[0] === INITIALS.map ? 'map' : 'state';
}

export function parseStateKey(entryKey: string): Key {
  return entryKey === 'n' ? null : entryKey.slice(1);
}

export function parseTimer(entryKey: string, text: string): Timer {
  const [key, end] = measuredAt(entryKey, 1);
  return { key, name: entryKey.slice(end), at: dueTimeOf(text), time: clockOf(text) };
}

export interface MapEntryPlace {
  readonly key: Key;
  readonly name: string;
  readonly epoch: number;
  /** Absent for the mark of a cleared map. */
  readonly mapKey: MapKey | undefined;
}

export function parseMapKey(entryKey: string): MapEntryPlace {
  const [key, nameAt] = measuredAt(entryKey, 1);
  const [name, epochAt] = measuredAt(entryKey, nameAt);
  let tagAt = epochAt;
  while (entryKey[tagAt]! >= '0') tagAt++;
  const [tag, rest] = [entryKey[tagAt], entryKey.slice(tagAt + 1)];
  const mapKey = tag === '#' ? Number(rest) : tag === '$' ? rest : undefined;
  return { key, name: name!, epoch: Number(entryKey.slice(epochAt, tagAt)), mapKey };
}

/** The key that an entry of any kind belongs to. */
export function ownerOfEntry(entryKey: string): Key {
  return kindOf(entryKey) === 'state' ? parseStateKey(entryKey) : measuredAt(entryKey, 1)[0];
}

export interface Stamp {
  readonly version: number;
  /** 0 if it was not recorded. */
  readonly usedAt: number;
}

const UNSTAMPED: Stamp = { version: 0, usedAt: 0 };

/** A key that has only maps keeps its stamp with no JSON after it. */
export function stamped({ version, usedAt }: Stamp, json: string | undefined): string {
  return `@${version},${usedAt} ${json ?? ''}`;
}

export function stampOf(text: string | undefined): Stamp {
  if (text?.[0] !== '@') return UNSTAMPED;
  const comma = text.indexOf(',');
  return { version: Number(text.slice(1, comma)), usedAt: Number(text.slice(comma + 1, text.indexOf(' '))) };
}

export function jsonOf(text: string | undefined): string | undefined {
  return text?.[0] === '@' ? text.slice(text.indexOf(' ') + 1) || undefined : text;
}

export function compareMapKeys(one: MapKey, other: MapKey): number {
  if (typeof one !== typeof other) return typeof one === 'number' ? -1 : 1;
  return one < other ? -1 : one > other ? 1 : 0;
}

function ownerOf(key: Key): string {
  return key === null ? '-:' : `${key.length}:${key}`;
}

function measuredAt(entryKey: string, start: number): [text: Key, end: number] {
  if (entryKey[start] === '-') return [null, start + 2];
  const textAt = entryKey.indexOf(':', start) + 1;
  const end = textAt + digitsAt(entryKey, start, textAt - 1);
  return [entryKey.slice(textAt, end), end];
}

/** Several times quicker than Number, which calls out of JavaScript. */
function digitsAt(text: string, start: number, end: number): number {
  let number = 0;
  for (let at = start; at < end; at++) number = 10 * number + (text.charCodeAt(at) - 0x30);
  return number;
}
