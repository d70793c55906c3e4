import { encodeRecord } from '../../client/encode-record.js';
import { valueFromJson } from '../../client/json-form.js';
import type { QueueFormat } from '../../client/queue-format.js';
import type { PackedRecord } from '../../protocol/batch-builder.js';
import { DeadheatError } from '../../protocol/errors.js';
import { readJson } from '../../protocol/json-read.js';
import { LIMITS } from '../../protocol/limits.js';
import { knownNames } from '../../protocol/names.js';
import type { NewRecord } from '../../sdk/queue.js';

export interface LineMeaning {
  key?: string;
  timestamp?: string;
  records?: boolean;
}

export const ONLY_JSON_LINES =
  'CSV and other text are not read. Convert the input to JSON Lines, one JSON value a line.';
const RECORD_FIELDS = ['key', 'value', 'timestamp', 'headers', 'partition', 'offset'];

export function recordOfLine(format: QueueFormat, line: string, meaning: LineMeaning, now: number): PackedRecord {
  const json = parse(line, meaning.records ? 1 : 0);
  const record = meaning.records
    ? wholeRecord(json)
    : { value: json, key: keyIn(json, meaning.key), timestamp: timestampIn(json, meaning.timestamp) };
  record.value = valueFromJson(format, record.value);
  return encodeRecord(format, record, now);
}

function parse(line: string, envelopeDepth: number): unknown {
  try {
    return readJson(line, LIMITS.jsonDepth + envelopeDepth);
  } catch (error) {
    const { message } = error as Error;
    throw message.startsWith('This is not JSON') ? invalid(`${message} ${adviceOn(line.trim())}`) : error;
  }
}

function adviceOn(line: string): string {
  if (/^(\[|\{$)|\},$/.test(line))
    return "Put each value on one line, with no commas between: `jq -c '.[]'` does that to an array.";
  if (line.startsWith('{')) return 'Each line must be one whole JSON value.';
  return ONLY_JSON_LINES;
}

function wholeRecord(json: unknown): NewRecord {
  const stray = Object.keys(Object(json)).find((name) => !RECORD_FIELDS.includes(name));
  if (stray !== undefined)
    throw invalid(`With --records a line has key, value, timestamp and headers, and no ${JSON.stringify(stray)}.`);
  field(json, 'value');
  return json as NewRecord;
}

function keyIn(json: unknown, name: string | undefined): string | null {
  if (name === undefined) return null;
  const key = field(json, name);
  if (typeof key === 'string' || typeof key === 'number') return String(key);
  throw invalid(`Its field ${JSON.stringify(name)} must be a string or a number to serve as a key.`);
}

function timestampIn(json: unknown, name: string | undefined): number | undefined {
  if (name === undefined) return undefined;
  const timestamp = field(json, name);
  if (typeof timestamp === 'number') return timestamp;
  throw invalid(`Its field ${JSON.stringify(name)} must be a number of epoch milliseconds to serve as a timestamp.`);
}

function field(json: unknown, name: string): unknown {
  if (typeof json !== 'object' || json === null || Array.isArray(json))
    throw invalid(`It is no object, so it has no field ${JSON.stringify(name)}.`);
  if (Object.hasOwn(json, name)) return (json as Record<string, unknown>)[name];
  throw invalid(`It has no field ${JSON.stringify(name)}. ${knownNames(Object.keys(json), 'fields')}`);
}

function invalid(message: string): DeadheatError {
  return new DeadheatError('INVALID_VALUE', message);
}
