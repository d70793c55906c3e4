// Bundles the console into the flat folder that the gateway serves.
import { build } from 'esbuild';
import { writeLicences } from './licences.js';

const outdir = 'dist/console';
const { metafile } = await build({
  entryPoints: ['main.tsx', 'style.css', 'index.html', 'icon.svg'].map((name) => `packages/console/${name}`),
  loader: { '.html': 'copy', '.svg': 'copy', '.woff2': 'file' },
  assetNames: '[name]',
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  legalComments: 'none',
  metafile: true,
  logLevel: 'warning',
});
writeLicences(`${outdir}/licences.txt`, metafile);
