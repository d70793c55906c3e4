import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { test } from 'vitest';
import { packageFile } from '../../packages/runtime/package-files.js';
import { startCluster } from '../support/cluster.js';
import { freshStoreUrl, hasServer, STORE_KINDS } from '../support/stores.js';

const EXAMPLE = packageFile('dist/examples/retention-or-compaction.js');

test.for(STORE_KINDS.filter(hasServer))(
  'the example tells its story on %s',
  async (kind, { expect, onTestFinished }) => {
    const cluster = await startCluster({ runners: 1, stores: { default: await freshStoreUrl(kind) } });
    onTestFinished(cluster.stop);
    const { stdout } = await promisify(execFile)(process.execPath, [EXAMPLE], {
      env: { ...process.env, ...cluster.env },
    });
    const [table, ...steps] = stdout.trim().split('\n').reverse();
    expect(steps.reverse()).toEqual([
      'Retention: records 1002, keys 1, removed 1000, start 1000, tombstones none',
      'Compaction: records 14, keys 12, removed 1988, start 0, tombstones none',
      'An hour after deleting s11: records 13, keys 11, removed 3, start 0, tombstones s11 (24 h left)',
      '24 hours later: records 12, keys 11, removed 1, start 0, tombstones none',
    ]);
    expect(table).toMatch(/"s07":2003,.*"s10":993,"s12":995}$/);
    expect(await cluster.client.listQueues()).toEqual([]);
  },
);
