import { createHash } from 'node:crypto';
import type { Logs } from '../client/logs.js';
import { Batch } from '../protocol/batch.js';
import { BatchBuilder, pack } from '../protocol/batch-builder.js';
import { DeadheatError } from '../protocol/errors.js';
import type { Cursor, LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { LIMITS } from '../protocol/limits.js';
import { DEFAULT_BACKEND } from '../protocol/operations.js';
import { KEEP_FOR_EVER } from '../protocol/policy.js';

function hashOf(bundle: Buffer): string {
  return createHash('sha256').update(bundle).digest('hex');
}

function logOf(hash: string): LogRef {
  return { kind: 'state', backend: DEFAULT_BACKEND, id: `bundle/${hash}` };
}

/** Each chunk has one place and one content, so any number of callers can store the same bundle at once. */
export async function storeBundle(logs: Logs, bundle: Buffer): Promise<string> {
  const hash = hashOf(bundle);
  const { end } = await logs.call(logOf(hash), 'create', KEEP_FOR_EVER);
  for (let offset = end; offset * LIMITS.recordBytes < bundle.length; offset++) {
    const builder = new BatchBuilder(false);
    builder.add(pack(null, bundle.subarray(offset * LIMITS.recordBytes, (offset + 1) * LIMITS.recordBytes), 0));
    const token = { writer: 'bundle', sequence: offset + 1, pinned: false };
    await logs.call(logOf(hash), 'push', { token, batch: builder.finish(), offset });
  }
  return hash;
}

export async function fetchBundle(logs: Logs, hash: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for (let cursor: Cursor | undefined, end = 1; (cursor?.offset ?? 0) < end; ) {
    const page = await logs.read(logOf(hash), cursor);
    chunks.push(...page.frames.map((frame) => Batch.verified(frame.batch).valueAt(0)!));
    [cursor, end] = [page.next, page.end];
  }
  const bundle = Buffer.concat(chunks);
  if (hashOf(bundle) !== hash)
    throw new DeadheatError('CORRUPT', `Bundle ${hash} does not match its hash. Deploy it again.`);
  return bundle;
}
