import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import type { Logs } from '../client/logs.js';
import { readWithinRoom } from '../runtime/capacity.js';

const GARBAGE_BYTES = 64 * 1_048_576;
const GROWTH_PERCENT = { least: 30, most: 300 };
const LOOK_EVERY_MS = 250;

let looking: NodeJS.Timeout | undefined;

/** For a process that serves plain callers, whose memory would otherwise follow what they ask of it. */
export function beThrifty(logs: Logs): void {
  logs.paceReads(readWithinRoom);
  if (!looking) looking = setInterval(limitGarbage, LOOK_EVERY_MS).unref();
}

/** A small heap may grow fourfold between collections. One that callers have filled may not. */
function limitGarbage(): void {
  const { least, most } = GROWTH_PERCENT;
  const percent = Math.round((100 * GARBAGE_BYTES) / getHeapStatistics().used_heap_size);
  setFlagsFromString(`--heap-growing-percent=${Math.min(most, Math.max(least, percent))}`);
}
