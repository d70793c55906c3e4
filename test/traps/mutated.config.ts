import { defineConfig } from 'vitest/config';
import { patched } from '../sim/bundle.js';
import { MUTATIONS } from '../sim/mutations.js';

const { patches } = MUTATIONS.find(({ name }) => name === process.env.MUTATION)!;

/** Runs the stories with one rule taken out, for `npm run sim:traps -- --stories`. */
export default defineConfig({
  plugins: [{ name: 'mutation', enforce: 'pre', transform: (source, path) => patched(path, source, patches) }],
  test: { include: ['test/traps/*.test.ts'], maxWorkers: 1, isolate: false },
});
