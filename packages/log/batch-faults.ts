import { isUtf8 } from 'node:buffer';
import { AT, Batch, HAS_HEADERS, HAS_LATENESS } from '../protocol/batch.js';
import { LIMITS } from '../protocol/limits.js';

// A checksum says nothing of a faulty encoder's work, and one bad batch would stop every reader and the cleaner.

/** What is wrong with a batch whose checksum holds, if anything. Values are not opened: only readers know their codec. */
export function faultIn(batch: Batch): string | undefined {
  const whole = batch.span === 1 || (batch.span === batch.count && batch.count <= LIMITS.batchRecords);
  if (!whole || !batch.wellFormed || !staysInside(batch)) return "lengths don't add up";
  if (!hasWholeTimes(batch)) return 'timestamps are not whole milliseconds, with the newest in its header';
  if (!hasMarks(batch)) return 'watermark or lateness is not a number';
  if (!hasTextKeys(batch)) return 'keys are not UTF-8';
  return batch.flags & HAS_HEADERS && !hasTextHeaders(batch) ? 'headers are not JSON objects of strings' : undefined;
}

/** What a register's swap may be, and a queue's batch may not. */
export function faultForQueue(bytes: Buffer): string | undefined {
  if (bytes.length < AT.body) return undefined;
  const batch = new Batch(bytes);
  if (batch.span === 1 && batch.count > 1) return 'records share an offset';
  if (bytes.length <= LIMITS.keyBytes || !batch.wellFormed) return undefined;
  for (let index = 0; index < batch.count; index++)
    if (keyBytesAt(batch, index) > LIMITS.keyBytes) return `keys are not all within ${LIMITS.keyBytes} bytes`;
  return undefined;
}

function keyBytesAt(batch: Batch, index: number): number {
  return batch.keyStartAt(index + 1) - batch.keyStartAt(index);
}

/** Lengths that overflow 32 bits can still add up. */
function staysInside(batch: Batch): boolean {
  for (let index = 0; index < batch.count; index++) {
    const keyBytes = keyBytesAt(batch, index);
    if (keyBytes < 0 || batch.bytesBetween(index, index + 1) <= keyBytes) return false;
  }
  return batch.keyStartAt(batch.count) + batch.count <= batch.bytes.length;
}

function hasWholeTimes(batch: Batch): boolean {
  let newest = -Infinity;
  for (let index = 0; index < batch.count; index++) {
    const timestamp = batch.timestampAt(index);
    if (!Number.isSafeInteger(timestamp)) return false;
    if (timestamp > newest) newest = timestamp;
  }
  return newest === batch.newestTimestamp;
}

function hasMarks(batch: Batch): boolean {
  for (let index = 0; batch.flags & HAS_LATENESS && index < batch.count; index++)
    if (!(batch.latenessAt(index) >= 0)) return false;
  return !Number.isNaN(batch.watermark);
}

function hasTextKeys(batch: Batch): boolean {
  const { bytes, count } = batch;
  const end = batch.keyStartAt(count);
  for (let index = 0; index < count; index++) {
    const start = batch.keyStartAt(index);
    const insideCharacter = start < end && bytes[start]! >>> 6 === 0b10;
    if (insideCharacter) return false;
  }
  return isUtf8(bytes.subarray(batch.keyStartAt(0), end));
}

function hasTextHeaders(batch: Batch): boolean {
  try {
    for (let index = 0; index < batch.count; index++) {
      const headers: unknown = batch.headersAt(index);
      if (typeof headers !== 'object' || headers === null || Array.isArray(headers)) return false;
      for (const name in headers) if (typeof headers[name as keyof object] !== 'string') return false;
    }
    return true;
  } catch {
    return false;
  }
}
