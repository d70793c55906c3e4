import { createReadStream, fstatSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../client/cluster.js';
import { Producer } from '../../client/producer.js';
import { formatOf, type QueueFormat } from '../../client/queue-format.js';
import type { PackedRecord } from '../../protocol/batch-builder.js';
import { DeadheatError, toDeadheatError } from '../../protocol/errors.js';
import { plural } from '../../protocol/text.js';
import { type LineMeaning, ONLY_JSON_LINES, recordOfLine } from './line-record.js';
import { linesOf } from './lines.js';

const PART_BYTES = 4 * 1_048_576;
/** No file of this size fills a part, however short its lines. */
const ONE_PART_FILE_BYTES = PART_BYTES / 16;
/** A pipe that stays open has its lines sent this long after they come. */
const LINGER_MS = 300;
const LINGERED = Symbol('lingered');

/**
 * Gives the number of records stored. A file with a bad line stores nothing, since a large one is checked whole first.
 * A pipe can't be read twice, so there each part is checked before it is sent.
 */
export async function produce(
  cluster: Cluster,
  queue: string,
  file: string | undefined,
  meaning: LineMeaning,
): Promise<number> {
  // One column of CSV can pass for JSON Lines, with its heading as a record.
  if (file && /\.[ct]sv$/i.test(file)) throw new DeadheatError('INVALID_VALUE', `${file}: ${ONLY_JSON_LINES}`);
  const format = formatOf(await cluster.queue(queue));
  const producer = new Producer(cluster);
  // Reading a file that can't be found says why.
  const stats = file === undefined ? fstatSync(0) : await stat(file).catch(() => undefined);
  const read = (): AsyncIterable<PackedRecord[]> =>
    parts(recordsOf(file === undefined ? process.stdin : createReadStream(file), format, meaning), !stats?.isFile());
  let stored = 0;
  let sending: Promise<unknown> = Promise.resolve();
  try {
    if (file !== undefined && stats?.isFile() && stats.size > ONE_PART_FILE_BYTES) for await (const _ of read());
    for await (const part of read()) {
      await sending;
      sending = producer.append(format, part).then(() => {
        stored += part.length;
      });
      // It is awaited before the next part is sent, and at the end.
      sending.catch(() => {});
    }
    await sending;
    return stored;
  } catch (thrown) {
    const error = toDeadheatError(
      await sending.then(
        () => thrown,
        (failure) => failure,
      ),
    );
    const unsure = error.code === 'OUTCOME_UNKNOWN';
    const outcome =
      stored > 0
        ? `The first ${plural(stored, 'record')} went in${unsure ? ' for certain' : ', and no others'}.`
        : unsure
          ? ''
          : 'Nothing was stored.';
    throw new DeadheatError(error.code, `${error.message} ${outcome}`.trim());
  }
}

async function* recordsOf(
  input: AsyncIterable<Buffer>,
  format: QueueFormat,
  meaning: LineMeaning,
): AsyncGenerator<PackedRecord[]> {
  let lineNumber = 0;
  for await (const lines of linesOf(input)) {
    const [records, now]: [PackedRecord[], number] = [[], Date.now()];
    for (const line of lines) {
      lineNumber++;
      try {
        if (line.trim() !== '') records.push(recordOfLine(format, line, meaning, now));
      } catch (error) {
        throw toDeadheatError(error).at(`Line ${lineNumber}`);
      }
    }
    yield records;
  }
}

async function* parts(source: AsyncIterator<PackedRecord[]>, lingers: boolean): AsyncGenerator<PackedRecord[]> {
  let [part, bytes]: [PackedRecord[], number] = [[], 0];
  let lingering: Promise<typeof LINGERED> | undefined;
  for (let next = source.next(); ; ) {
    const result = await (lingering ? Promise.race([next, lingering]) : next);
    if (result !== LINGERED && !result.done) {
      for (const record of result.value) {
        part.push(record);
        bytes += record.bytes + 16;
      }
      if (lingers && part.length > 0) lingering ??= sleep(LINGER_MS, LINGERED);
      next = source.next();
      // Its failure is met at the next turn.
      next.catch(() => {});
      if (bytes < PART_BYTES) continue;
    }
    if (part.length > 0) yield part;
    if (result !== LINGERED && result.done) return;
    [part, bytes, lingering] = [[], 0, undefined];
  }
}
