import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';

/** Text to replace in one file under `packages/`. */
export type Patch = readonly [file: string, find: string, replacement: string];

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

export function pathOfPatch([file]: Patch): string {
  return pathOf(`../../packages/${file}`);
}

export function patched(path: string, source: string, patches: readonly Patch[]): string {
  return patches
    .filter((patch) => pathOfPatch(patch) === path)
    .reduce((text, [file, find, replacement]) => {
      const parts = text.split(find);
      if (parts.length === 2) return parts.join(replacement);
      throw new Error(`packages/${file} has this text ${parts.length - 1} times, and a patch needs it once: ${find}`);
    }, source);
}

/** The simulator and the shipped code as one module. It runs faster than under tsx, which names every closure. */
export async function bundleJob(patches: readonly Patch[] = []): Promise<string> {
  const unseen = new Set(patches.map(pathOfPatch));
  const patcher: Plugin = {
    name: 'patch',
    setup: (builder) =>
      builder.onLoad({ filter: /packages.*\.ts$/ }, async ({ path }) => {
        if (!unseen.delete(path)) return undefined;
        return { contents: patched(path, await readFile(path, 'utf8'), patches), loader: 'ts' };
      }),
  };
  const { outputFiles } = await build({
    entryPoints: [pathOf('job.ts')],
    bundle: true,
    platform: 'node',
    format: 'esm',
    // Assigned fields are quicker to make than defined ones.
    tsconfigRaw: { compilerOptions: { useDefineForClassFields: false } },
    // The generated messages import gRPC, which is CommonJS.
    banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
    write: false,
    logLevel: 'silent',
    plugins: [patcher],
  });
  if (unseen.size > 0) throw new Error(`The simulator does not run ${[...unseen].join(', ')}.`);
  return outputFiles[0]!.text;
}
