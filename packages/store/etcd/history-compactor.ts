import { randomInt } from 'node:crypto';
import type { IRequestOp } from 'etcd3';
import { messageOf } from '../../protocol/errors.js';
import type { Members } from './members.js';

const COMPACT_EVERY_BYTES = 8 * 1024 * 1024;
/** About what etcd spends on a revision beyond its key and value. */
const REVISION_OVERHEAD_BYTES = 128;
const COMPACT_TIMEOUT_MS = 60_000;

/**
 * etcd keeps every old value until it is told to compact, and stops taking writes at its quota. Its own compaction
 * goes by time or by revisions, and a busy log can fill the quota within either. This goes by bytes.
 */
export class HistoryCompactor {
  /** Starts anywhere, so that processes too short-lived to reach the mark still do their share. */
  private bytesWritten = randomInt(COMPACT_EVERY_BYTES);
  /** One round behind the present, which spares watches and reads that are only a little late. */
  private nextRevision: string | undefined;
  private running = false;
  private closed = false;

  constructor(
    private readonly members: Members,
    private readonly onProblem: (message: string) => void,
  ) {}

  committed(operations: readonly IRequestOp[], revision: string): void {
    for (const { request_put: put } of operations) {
      this.bytesWritten += REVISION_OVERHEAD_BYTES + (put?.key?.length ?? 0) + (put?.value?.length ?? 0);
    }
    this.nextRevision ??= revision;
    if (this.bytesWritten < COMPACT_EVERY_BYTES || this.running) return;
    void this.compact(this.nextRevision);
    this.bytesWritten = 0;
    this.nextRevision = revision;
  }

  close(): void {
    this.closed = true;
  }

  private async compact(revision: string): Promise<void> {
    this.running = true;
    try {
      // `physical` answers only when the work is done, so that rounds can't pile up on the server.
      await this.members.use(
        (member, deadline) => member.kv.compact({ revision, physical: true }, deadline).catch(unlessCompacted),
        COMPACT_TIMEOUT_MS,
      );
    } catch (error) {
      if (!this.closed) this.onProblem(`Compacting etcd's history failed (${messageOf(error)}). It will be retried.`);
    } finally {
      this.running = false;
    }
  }
}

/** Swallows the error that a revision has been compacted already, by any user of the cluster. */
export function unlessCompacted(error: unknown): undefined {
  if (!messageOf(error).includes('required revision has been compacted')) throw error;
}
