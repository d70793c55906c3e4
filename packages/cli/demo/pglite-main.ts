// A throwaway PostgreSQL in a thread. It never syncs to disk, so only the demo uses it.
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';
import { PGLiteSocketServer } from '@electric-sql/pglite-socket';

await new PGLiteSocketServer({ db: await PGlite.create(), ...workerData, maxConnections: 20 }).start();
parentPort!.postMessage('listening');
