import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { tuneGarbageCollector } from '../packages/runtime/heap.js';
import type { StoreKind } from '../packages/store/url.js';
import { STORE_KINDS } from '../test/support/stores.js';
import { callers } from './callers.js';
import { compaction, storage } from './cleaning.js';
import { consoleCost } from './console.js';
import { machineSpeed, report } from './figures.js';
import { files } from './files.js';
import { gaps } from './gap.js';
import { grid } from './grid.js';
import { headline } from './headline.js';
import { httpReads } from './http.js';
import { idle } from './idle.js';
import { interfaces } from './interfaces.js';
import { latency } from './latency.js';
import { move } from './move.js';
import { outlets } from './outlets.js';
import { overload } from './overload.js';
import { paging } from './paging.js';
import { rolling } from './rolling.js';
import { scale } from './scale.js';
import { start } from './start.js';
import { concurrency, largeState, manyTimers } from './state.js';
import { throughput } from './throughput.js';
import { tlsCost } from './tls.js';
import { tokens } from './tokens.js';
import { twoPhase } from './two-phase.js';
import { variations } from './variations.js';
import { watching } from './watching.js';
import { windows } from './windows.js';

const BENCHMARKS: Record<string, (store: StoreKind) => Promise<unknown>> = {
  latency,
  throughput,
  gaps,
  rolling,
  overload,
  windows,
  state: largeState,
  timers: manyTimers,
  concurrency,
  move,
  compaction,
  storage,
  interfaces,
  callers,
  outlets,
  variations,
  paging,
  idle,
  scale: async (store) => store === 'postgres' && scale(),
  http: httpReads,
  files,
  watching,
  console: consoleCost,
  grid,
  start,
  tls: tlsCost,
  tokens,
  'two-phase': twoPhase,
};

/** The parts of `matrix`, each on the stores that say most about it. */
const MATRIX: Record<string, readonly StoreKind[]> = {
  interfaces: STORE_KINDS,
  callers: ['embedded'],
  outlets: ['embedded'],
  variations: ['embedded'],
  paging: ['embedded'],
  idle: ['embedded'],
  scale: ['postgres'],
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { store: { type: 'string', multiple: true }, json: { type: 'boolean' } },
});
const isMatrix = positionals.join() === 'matrix';
const names = isMatrix ? Object.keys(MATRIX) : positionals.length > 0 ? positionals : Object.keys(BENCHMARKS);
const stores = (values.store ?? STORE_KINDS) as readonly StoreKind[];
const isHeadline = names.join() === 'headline';
const known = names.every((name) => name in BENCHMARKS) && stores.every((store) => STORE_KINDS.includes(store));
if (isHeadline ? values.store : values.json || !known || (isMatrix && values.store)) {
  console.error(
    `usage: npm run bench -- [${Object.keys(BENCHMARKS).join('|')}]... [--store ${STORE_KINDS.join('|')}]...`,
  );
  console.error('       npm run bench -- matrix');
  console.error('       npm run bench -- headline [--json]');
  process.exit(2);
}

// The load generator's own pauses would be counted against the cluster.
tuneGarbageCollector();
// Standard output is then for the one line.
if (values.json) console.log = console.error;
console.log(`Node ${process.version} on ${availableParallelism()} cores. Every run checks its output.\n`);
for (const name of names) {
  report("(this machine's speed just now)", { 'JSON round trips a second': machineSpeed() });
  if (isHeadline) process.stdout.write(`${JSON.stringify(await headline())}\n`);
  else for (const store of isMatrix ? MATRIX[name]! : stores) await BENCHMARKS[name]!(store);
}
