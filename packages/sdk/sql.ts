import { DeadheatError } from '../protocol/errors.js';
import { writeJson } from '../protocol/json-write.js';
import { checkText } from '../protocol/text.js';
import { checkTemplate, HOLE } from './sql-template.js';

/** A statement or a part of one, with its values quoted. Only `sql` makes one. */
export class Sql {
  readonly #shape: string;
  readonly #literals: readonly string[];

  constructor(shape: string, literals: readonly string[]) {
    this.#shape = shape;
    this.#literals = literals;
  }

  /** Its text with a NUL in the place of each value, which is the same for statements that differ only in their values. */
  get shape(): string {
    return this.#shape;
  }

  get literals(): readonly string[] {
    return this.#literals;
  }

  get text(): string {
    return filled(this.#shape, (index) => this.#literals[index]!);
  }

  /** About that of its text. */
  get length(): number {
    return this.#literals.reduce((sum, { length }) => sum + length, this.#shape.length);
  }
}

/** The brackets keep a value from its neighbours. */
export function filled(shape: string, valueAt: (index: number) => string): string {
  return shape.split(HOLE).reduce((text, part, index) => `${text}(${valueAt(index - 1)})${part}`);
}

/**
 * A PostgreSQL statement. Each value stays a value, and takes its type from where it stands, like a bound parameter.
 * Objects and arrays become JSON. Another sql`…` is spliced in as it is.
 */
export function sql(parts: TemplateStringsArray, ...values: unknown[]): Sql {
  const endsInComment = checkTemplate(parts);
  const literals: string[] = [];
  let shape = parts[0]!;
  for (const [index, value] of values.entries()) {
    if (value instanceof Sql) {
      shape += ` ${value.shape} `;
      for (const one of value.literals) literals.push(one);
    } else {
      shape += value instanceof Uint8Array ? `(decode(${HOLE}, 'hex'))` : HOLE;
      literals.push(literal(value));
    }
    shape += parts[index + 1];
  }
  return new Sql(endsInComment ? `${shape}\n` : shape, literals);
}

function literal(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'string') return quoted(value);
  if (Object.is(value, -0)) return "E'-0'";
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean') return `E'${value}'`;
  if (value instanceof Date && Number.isNaN(value.getTime()))
    throw new DeadheatError('INVALID_VALUE', 'A value in sql`…` is an invalid Date. Check what it was made from.');
  if (value instanceof Date) return quoted(value.toISOString());
  if (value instanceof Uint8Array) return `E'${Buffer.from(value).toString('hex')}'`;
  if (value === undefined)
    throw new DeadheatError('INVALID_VALUE', 'A value in sql`…` is undefined. Pass null for NULL.');
  return quoted(writeJson(value, 'A value in sql`…`'));
}

/** The E form means the same whatever standard_conforming_strings is. */
function quoted(text: string): string {
  checkText(text, 'A value in sql`…`');
  if (text.includes('\0')) {
    throw new DeadheatError(
      'INVALID_VALUE',
      "A value in sql`…` holds a NUL, which PostgreSQL's text can't. Store it as bytes.",
    );
  }
  return `E'${text.replace(/['\\]/g, '$&$&')}'`;
}
