import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DeadheatError } from '../protocol/errors.js';
import { type Codec, codecs } from '../sdk/codec.js';
import type { AnyQueue } from '../sdk/queue.js';
import type { QueueEntry } from './catalog-entries.js';

/** How to write and read one queue's values: what the catalog says of it, with what the user's definition adds. */
export interface QueueFormat {
  readonly entry: QueueEntry;
  readonly codec: Codec<unknown>;
  readonly schema: StandardSchemaV1 | undefined;
  readonly json: boolean;
  readonly compacted: boolean;
}

export function codecNameOf(queue: AnyQueue): string {
  return (queue.options.codec ?? codecs.json).name;
}

/** Without a definition, the values of a queue with its own codec are bytes. */
export function formatOf(entry: QueueEntry, definition?: AnyQueue): QueueFormat {
  if (definition) checkCodec(entry, codecNameOf(definition));
  const builtIn = Object.values(codecs).find(({ name }) => name === entry.codec) ?? codecs.bytes;
  const codec: Codec<unknown> = definition?.options.codec ?? builtIn;
  const compacted = entry.settings.cleanup.includes('compact');
  return { entry, codec, schema: definition?.options.schema, json: codec === codecs.json, compacted };
}

export function checkCodec({ name, codec }: QueueEntry, declared: string): void {
  if (declared === codec) return;
  const remedy = 'Declare the codec that it has, or use a new queue.';
  throw new DeadheatError('INVALID_ARGUMENT', `Queue ${name} has the codec "${codec}", not "${declared}". ${remedy}`);
}

/** The schema's output, which may differ from its input. */
export function validated(schema: StandardSchemaV1, value: unknown): unknown {
  const result = schema['~standard'].validate(value);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new DeadheatError('INVALID_ARGUMENT', "A queue's schema must not be asynchronous.");
  }
  if (!result.issues) return result.value;
  const issues = result.issues.slice(0, 3).map(({ path = [], message }) => {
    const fields = path.map((step) => `.${String(typeof step === 'object' ? step.key : step)}`);
    return `value${fields.join('')}: ${message}`;
  });
  throw new DeadheatError('INVALID_VALUE', `The queue's schema rejects ${issues.join('; ')}.`);
}
