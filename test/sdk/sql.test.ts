import { expect, test } from 'vitest';
import { sql } from '../../packages/sdk/sql.js';

test.each([
  ["it's \\", "(E'it''s \\\\')"],
  ["$& $' $$", "(E'$& $'' $$')"],
  [-1, "(E'-1')"],
  [-0, "(E'-0')"],
  [2n ** 63n - 1n, "(E'9223372036854775807')"],
  [null, '(null)'],
  [new Date(0), "(E'1970-01-01T00:00:00.000Z')"],
  [Uint8Array.of(0, 255), "(decode((E'00ff'), 'hex'))"],
  [{ a: ["'"] }, `(E'{"a":["''"]}')`],
])('%o stays a value', (value, text) => expect(sql`${value}`.text).toBe(text));

test.each([undefined, 'a\0b', '\ud800', { n: Number.NaN }, new Date(Number.NaN)])('%o is refused', (value) => {
  expect(() => sql`select ${value}`).toThrow(expect.objectContaining({ code: 'INVALID_VALUE' }));
});

test.each([
  () => sql`select '${1}'`,
  () => sql`select E'\\' ${1}'`,
  () => sql`select "${1}"`,
  () => sql`select $tag$ $$ ${1} $tag$`,
  () => sql`select 1 -- ${1}`,
  () => sql`select /* ${1} */`,
  () => sql`select /* /* */ ${1} */`,
  () => sql`select 'never closed`,
  () => sql`select \0`,
  () => sql('select 1' as never),
])('a template that could turn a value into code is refused: %s', (statement) => {
  expect(statement).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
});

test('a backslash that JavaScript would drop or choke on is refused', () => {
  expect(() => sql`select regexp_replace(a, '(b)', '\1')`).toThrow(/backslash/);
  expect(() => sql`select a ~ '\d+'`).toThrow(/backslash/);
  expect(sql`select a ~ '\\d+'\n`.text).toBe("select a ~ '\\d+'\n");
});

test('quotes and comments that are closed may stand beside values', () => {
  expect(sql`select 'it''s', "a'b", a$b$ /* ' */ -- '\n, ${1}`.text).toMatch(/, \(E'1'\)$/);
});

test("a part that ends in a comment can't swallow what follows it", () => {
  expect(sql`delete from t ${sql`-- old ones`} where old`.text).toBe('delete from t  -- old ones\n  where old');
});
