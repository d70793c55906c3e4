import { unescape as decodePercents } from 'node:querystring';
import { SOURCE_ROOT } from '../../packages/client/bundle.js';
import { messageOf } from '../../packages/protocol/errors.js';

/** Of the temporary folder that a bundle is loaded from. */
export const FOLDER_PREFIX = 'deadheat-module-';
/** What comes before the name of a source file, or of a bundle that has no source map. */
const USERS_FILE = new RegExp(`(?:${SOURCE_ROOT}|[^\\s(]*${FOLDER_PREFIX}\\w+[/\\\\])(.*)`);

/** A stack with only the frames of the user's code, under the names of the user's files. */
export function usersStack(stack: string): string {
  return stack
    .split('\n')
    .filter((line) => !/^\s+at /.test(line) || USERS_FILE.test(line))
    .map((line) => line.replace(USERS_FILE, (_, file) => decodePercents(file)))
    .join('\n');
}

/** Whatever users' code threw, with their part of its stack. */
export function describeThrown(error: unknown): string {
  const stack = (error as { stack?: unknown } | undefined)?.stack;
  return typeof stack === 'string' ? usersStack(stack) : messageOf(error);
}
