import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);

export const VERSION: string = require('deadheat/package.json').version;

/** A file that ships in the package, wherever that is installed. */
export function packageFile(path: string): string {
  return join(dirname(require.resolve('deadheat/package.json')), path);
}
