import { spawnSync } from 'node:child_process';
import { appendFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { tempFolder } from '../../support/scratch.js';

/** A folder on a tmpfs of its own, so that filling it harms nothing else. */
export class SmallDisk {
  readonly folder = tempFolder();
  /** Mounting needs root. Without it this is a plain folder, which must not be filled. */
  readonly isMounted: boolean;
  private readonly ballast = join(this.folder, 'ballast');

  constructor(megabytes: number) {
    this.isMounted = spawnSync('mount', ['-t', 'tmpfs', '-o', `size=${megabytes}m`, 'tmpfs', this.folder]).status === 0;
    if (this.isMounted) process.prependOnceListener('exit', () => spawnSync('umount', ['--lazy', this.folder]));
  }

  async fill(): Promise<void> {
    const chunk = Buffer.alloc(4 * 1_048_576);
    try {
      while (this.isMounted) await appendFile(this.ballast, chunk);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
    }
  }

  free(): Promise<void> {
    return rm(this.ballast);
  }
}
