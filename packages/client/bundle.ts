import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { BuildFailure, Plugin } from 'esbuild';
import { DeadheatError } from '../protocol/errors.js';
import { LIMITS, tooLarge } from '../protocol/limits.js';

/** Where a bundle finds `deadheat`. The node that loads it supplies its own copy. */
export const HOST_API = Symbol.for('deadheat.api');

/** Begins the name of each of the user's files in a stack. As a URL without slashes, it survives a `../` after it. */
export const SOURCE_ROOT = 'deadheat-source:';

const REQUIRE =
  "import { createRequire as __makeRequire } from 'node:module'; const require = __makeRequire(import.meta.url);";

/** One ES module with all that the file imports, so that it runs on nodes that have none of it installed. */
export async function bundleModule(path: string): Promise<Buffer> {
  const file = resolve(path);
  if (!existsSync(file))
    throw new DeadheatError('INVALID_MODULE', `There is no file ${file}. Give the path of a module.`);
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    entryPoints: [file],
    absWorkingDir: dirname(file),
    bundle: true,
    write: false,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    sourcemap: 'inline',
    sourceRoot: SOURCE_ROOT,
    sourcesContent: false,
    banner: { js: REQUIRE },
    logLevel: 'silent',
    plugins: [hostApi(Object.keys(await import('./public.js')))],
  }).catch((failure: BuildFailure) => {
    const errors = failure.errors
      .slice(0, 10)
      .map(({ location: at, text }) => (at ? `${at.file}:${at.line}:${at.column + 1}: ${text}` : text));
    throw new DeadheatError(
      'INVALID_MODULE',
      `${path} does not compile. Fix this and deploy it again:\n${errors.join('\n')}`,
    );
  });
  return checkedBundle(Buffer.from(outputFiles[0]!.contents));
}

export function checkedBundle(bundle: Buffer): Buffer {
  if (bundle.length > LIMITS.bundleBytes)
    throw tooLarge('The bundled module', bundle.length, LIMITS.bundleBytes, 'Import less.');
  return bundle;
}

function hostApi(names: readonly string[]): Plugin {
  const contents = `export const { ${names.join(', ')} } = globalThis[Symbol.for('${HOST_API.description}')];`;
  return {
    name: 'deadheat',
    setup(build) {
      build.onResolve({ filter: /^deadheat$/ }, ({ path }) => ({ path, namespace: 'host' }));
      build.onLoad({ filter: /^/, namespace: 'host' }, () => ({ contents }));
    },
  };
}
