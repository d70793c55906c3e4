import { DeadheatError } from '../protocol/errors.js';

export const HOLE = '\0';
/** Strings, quoted names, dollar quotes and comments, each to its end or to the end of the text; and plain words. */
const TOKENS =
  /[eE]'(?:[^'\\]|\\[\s\S]|'')*(?<escaped>')?|'[^']*(?<plain>')?|"[^"]*(?<name>")?|(?<tag>\$(?:[A-Za-z_]\w*)?\$)[\s\S]*?(?:(?<dollar>\k<tag>)|$)|--[^\n]*|\/\*(?:(?!\/\*)[\s\S])*?(?:(?<block>\*\/)|$|(?=\/\*))|(?<word>[\w$]+)/g;

/** An escape that means nothing in a template, which drops its backslash: `\d` is `d`. */
const DROPPED_BACKSLASH = /(?<!\\)(?:\\\\)*\\[^\\`$'"\nbfnrtvxu0]/;

const checked = new WeakMap<TemplateStringsArray, boolean>();

/**
 * Refuses a value inside quotes or a comment, where its own quoting would turn it into code.
 * Says whether the template ends in a line comment.
 */
export function checkTemplate(parts: TemplateStringsArray): boolean {
  const known = checked.get(parts);
  if (known !== undefined) return known;
  if (!Array.isArray(parts?.raw)) throw invalid('Write sql`…` as a template, so that values stay apart from the SQL.');
  if (parts.some((part, index) => part === undefined || DROPPED_BACKSLASH.test(parts.raw[index]!)))
    throw invalid('An sql`…` template has a backslash that JavaScript would not pass on. Write it twice.');
  if (parts.some((part) => part.includes(HOLE)))
    throw invalid("An sql`…` template has a NUL, which PostgreSQL can't read.");

  const text = parts.join(HOLE);
  let endsInComment = false;
  for (const { 0: token, groups, index } of text.matchAll(TOKENS)) {
    if (token.includes(HOLE))
      throw invalid('A value in sql`…` stands inside quotes or a comment. Leave the quotes out.');
    const { escaped, plain, name, dollar, block, word } = groups!;
    if (token.startsWith('--')) endsInComment = index + token.length === text.length;
    else if (!(escaped ?? plain ?? name ?? dollar ?? block ?? word)) {
      throw invalid('An sql`…` template has a quote or comment that is nested or never closed.');
    }
  }
  checked.set(parts, endsInComment);
  return endsInComment;
}

function invalid(message: string): DeadheatError {
  return new DeadheatError('INVALID_ARGUMENT', message);
}
