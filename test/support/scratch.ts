import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const portsGiven = new Set<number>();
const foldersMade: string[] = [];

/** A free loopback port, below those that outgoing connections take, so it stays free while its server restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    if (portsGiven.has(port)) continue;
    portsGiven.add(port);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}

/** An empty folder that is removed when the script or the test run ends. */
export function tempFolder(): string {
  // vitest ends its workers without an exit event, so theirs go inside one that the global set-up removes.
  const folder = mkdtempSync(join(process.env.TEST_SCRATCH_FOLDER ?? tmpdir(), 'deadheat-'));
  if (foldersMade.push(folder) === 1) process.once('exit', () => foldersMade.forEach(removeFolder));
  return folder;
}

export function removeFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
