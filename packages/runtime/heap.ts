import { setFlagsFromString } from 'node:v8';

/**
 * A service has a small heap and streams large buffers through it. V8 counts those against a limit that it keeps close to
 * the heap's size, and so ran a full collection for every few megabytes. Four times is the most that it ever picks itself.
 */
export function giveHeapRoom(): void {
  setFlagsFromString('--heap-growing-percent=300');
}
