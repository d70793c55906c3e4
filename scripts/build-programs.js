// Replaces the compiled entries of processes and threads with bundles. Finding and reading hundreds of small files is
// half the cost of a start, and a start takes its CPU from the shards that run beside it.
import { readFileSync, rmSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { build } from 'esbuild';
import { libraryOf, writeLicences } from './licences.js';

const ENTRIES = ['packages/cli/main.ts', 'services/shared/worker-main.ts', 'services/shared/inspector-main.ts'];
/** Native code, and CommonJS that is imported on demand, whose names a bundle would lose. */
const LEFT_OUT = ['lmdb', 'esbuild', '@opentelemetry/*'];
const CHUNKS = 'chunks';
const BANNER = `import { createRequire as __requireFrom } from 'node:module';
const require = __requireFrom(import.meta.url);
const __installed = (name, folder) => require('node:path').join(require.resolve(name + '/package.json'), '..', folder);`;

/** Some libraries read .proto files from beside their code, and those stay where they were installed. */
const installedFolders = {
  name: 'installed-folders',
  setup({ onLoad }) {
    onLoad({ filter: /node_modules.*\.js$/ }, ({ path }) => {
      const code = readFileSync(path, 'utf8');
      if (!code.includes('__dirname')) return undefined;
      const library = libraryOf(path);
      const { name } = JSON.parse(readFileSync(`${library}/package.json`, 'utf8'));
      const place = JSON.stringify([name, relative(library, dirname(path))]);
      return { contents: code.replaceAll('__dirname', `__installed(...${place})`) };
    });
  },
};

/** Each is bundled apart, since what they share would fall into dozens of small chunks. */
function bundle(entry) {
  return build({
    entryPoints: [entry],
    outbase: '.',
    outdir: 'dist',
    chunkNames: `${CHUNKS}/[name]-[hash]`,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    // Threads would read gRPC's parser of .proto files, and never use it.
    external: entry.startsWith('services/') ? [...LEFT_OUT, '@grpc/proto-loader'] : LEFT_OUT,
    plugins: [installedFolders],
    banner: { js: BANNER },
    legalComments: 'none',
    metafile: true,
    logLevel: 'warning',
  });
}

rmSync(`dist/${CHUNKS}`, { recursive: true, force: true });
const bundles = await Promise.all(ENTRIES.map(bundle));
writeLicences(`dist/${CHUNKS}/licences.txt`, ...bundles.map(({ metafile }) => metafile));
