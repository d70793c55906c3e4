import { DeadheatError } from '../protocol/errors.js';
import { writeJson } from '../protocol/json-write.js';
import { checkText } from '../protocol/text.js';
import { checkTemplate } from './sql-template.js';

/** A statement or a part of one, with its values quoted. Only `sql` makes one. */
export class Sql {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  get text(): string {
    return this.#text;
  }
}

/**
 * A PostgreSQL statement. Each value stays a value, and takes its type from where it stands, like a bound parameter.
 * Objects and arrays become JSON. Another sql`…` is spliced in as it is.
 */
export function sql(parts: TemplateStringsArray, ...values: unknown[]): Sql {
  const endsInComment = checkTemplate(parts);
  const text = values.reduce<string>((so, value, index) => so + literal(value) + parts[index + 1], parts[0]!);
  return new Sql(endsInComment ? `${text}\n` : text);
}

function literal(value: unknown): string {
  if (value instanceof Sql) return ` ${value.text} `;
  if (value === null) return '(null)';
  if (typeof value === 'string') return quoted(value);
  if (Object.is(value, -0)) return quoted('-0');
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean')
    return quoted(String(value));
  if (value instanceof Date && Number.isNaN(value.getTime()))
    throw new DeadheatError('INVALID_VALUE', 'A value in sql`…` is an invalid Date. Check what it was made from.');
  if (value instanceof Date) return quoted(value.toISOString());
  if (value instanceof Uint8Array) return `(decode('${Buffer.from(value).toString('hex')}', 'hex'))`;
  if (value === undefined)
    throw new DeadheatError('INVALID_VALUE', 'A value in sql`…` is undefined. Pass null for NULL.');
  return quoted(writeJson(value, 'A value in sql`…`'));
}

/** The E form means the same whatever standard_conforming_strings is, and the brackets keep it from its neighbours. */
function quoted(text: string): string {
  checkText(text, 'A value in sql`…`');
  if (text.includes('\0')) {
    throw new DeadheatError(
      'INVALID_VALUE',
      "A value in sql`…` holds a NUL, which PostgreSQL's text can't. Store it as bytes.",
    );
  }
  return `(E'${text.replace(/['\\]/g, '$&$&')}')`;
}
