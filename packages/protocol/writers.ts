import type { World } from './ports.js';

/** Whether it has the form of a shard's writer: its deployment's id, a dot and its number. */
export function isShardWriter(writer: string): boolean {
  return /^[\w-]{16}\.\d+$/.test(writer);
}

/** Names a client's series of writers, `ID.0`, `ID.1` and so on. It is longer than a deployment's id, so none is a shard's. */
export function seriesId(world: World): string {
  return `w${world.randomId()}`;
}
