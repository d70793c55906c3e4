import { sep } from 'node:path';

/** Of the temporary folder that a bundle is loaded from. */
export const FOLDER_PREFIX = 'deadheat-module-';
const IN_BUNDLE = new RegExp(`[^\\s(]*${FOLDER_PREFIX}\\w+\\${sep}`, 'g');

/** A stack with only the frames of the user's code, under the names of the user's files. */
export function usersStack(stack: string): string {
  const lines = stack.split('\n').filter((line) => !/^\s+at /.test(line) || line.includes(FOLDER_PREFIX));
  return lines.join('\n').replace(IN_BUNDLE, '');
}
