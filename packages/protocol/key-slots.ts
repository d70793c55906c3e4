// The parts of a hash table whose keys are bytes in buffers, where the collector never walks them.
// Its slots are pairs of a hash and an address, found by linear probing, and address 0 marks a free one.
// A stored key is its length (u16) and its bytes.

import type { World } from './ports.js';

/** With a secret seed, nobody can choose keys that collide. */
export function randomSeed(world: Pick<World, 'random'>): number {
  return Math.floor(world.random() * 2 ** 31);
}

export function hashOf(seed: number, source: Buffer, start: number, end: number): number {
  let hash = seed;
  for (let index = start; index < end; index++) {
    hash = Math.imul(hash ^ source[index]!, 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash >>> 0;
}

/** Gives where it ends. */
export function writeKey(bytes: Buffer, keyAt: number, source: Buffer, start: number, end: number): number {
  let at = keyAt;
  bytes[at++] = end - start;
  bytes[at++] = (end - start) >>> 8;
  for (let index = start; index < end; index++) bytes[at++] = source[index]!;
  return at;
}

export function keyEnd(bytes: Buffer, keyAt: number): number {
  return keyAt + 2 + (bytes[keyAt]! | (bytes[keyAt + 1]! << 8));
}

export function readKey(bytes: Buffer, keyAt: number): string {
  return bytes.toString('utf8', keyAt + 2, keyEnd(bytes, keyAt));
}

export function isKey(bytes: Buffer, keyAt: number, source: Buffer, start: number, end: number): boolean {
  const shift = keyAt + 2 - start;
  if (keyEnd(bytes, keyAt) !== end + shift) return false;
  for (let index = start; index < end; index++) if (source[index] !== bytes[index + shift]) return false;
  return true;
}

/** The same pairs in twice as many slots. */
export function doubled(old: Uint32Array): Uint32Array {
  const slots = new Uint32Array(2 * old.length);
  const mask = slots.length - 1;
  for (let from = 0; from < old.length; from += 2) {
    if (old[from + 1] === 0) continue;
    let slot = (old[from]! << 1) & mask;
    while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
    slots[slot] = old[from]!;
    slots[slot + 1] = old[from + 1]!;
  }
  return slots;
}
