import { crc32 } from 'node:zlib';
import type { LogRef, Origin } from '../protocol/generated/deadheat/v1/log.js';
import type { Step } from '../protocol/generated/deadheat/v1/stored.js';

export function checksumOfInputs(inputs: readonly LogRef[]): number {
  return crc32(inputs.map(({ id }) => id).join());
}

/** Gives what a handler's shard tells its outputs of each step. Its inputs may enter the catalog after it has loaded. */
export function originsOf(findInputs: () => readonly LogRef[]): (step: Step) => Origin {
  let logs: readonly LogRef[] | undefined;
  let inputs: number | undefined;
  return ({ cursors }) => {
    logs ??= findInputs();
    inputs ??= checksumOfInputs(logs);
    return { cursors: logs.map(({ id }) => cursors[id] ?? { offset: 0 }), inputs };
  };
}
