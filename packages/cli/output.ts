import { writeJson } from '../protocol/json-write.js';
import { withoutSecrets } from './secret-arguments.js';

const KEYS_A_WRITE = 1_000;
/** Controls, and the marks that turn the direction of the text after them. */
const OBEYED = /[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu;
const LEFT_BY_JSON = /[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Resolves once the system has the text, so that memory stays bounded and a group commits only what has left. */
function write(text: string): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())));
}

/** JSON escapes only some of the characters that a terminal obeys. With the rest escaped, it still means the same. */
export function printJson(json: string): Promise<void> {
  return write(json.replace(LEFT_BY_JSON, escaped));
}

export function print(text: string): Promise<void> {
  return write(`${printable(text)}\n`);
}

/** On standard error, away from what a pipe carries. */
export function warn(text: string): void {
  console.error(printable(withoutSecrets(text)));
}

/** A key to a line, in order. */
export async function writeObject(entries: [string, unknown][]): Promise<void> {
  entries.sort(([a], [b]) => (a < b ? -1 : 1));
  await write('{');
  for (let first = 0; first < entries.length; first += KEYS_A_WRITE) {
    const lines = entries
      .slice(first, first + KEYS_A_WRITE)
      .map(([key, value]) => `\n  ${JSON.stringify(key)}: ${writeJson(value)}`);
    await printJson((first > 0 ? ',' : '') + lines.join());
  }
  await write(entries.length > 0 ? '\n}\n' : '}\n');
}

/** For scripts with --json, and otherwise for people. */
export function show<T>(json: boolean | undefined, result: T, forPeople: (result: T) => string): Promise<void> {
  return json ? printJson(`${JSON.stringify(result, null, 2)}\n`) : print(forPeople(result));
}

/** Users' keys and messages must not be taken for commands to the terminal. */
export function printable(text: string): string {
  return text.replace(OBEYED, escaped);
}

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

type Cell = string | number | null | undefined;

/** Numbers line up on the right. */
export function table(headings: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const text = (cell: Cell): string =>
    typeof cell === 'number' ? cell.toLocaleString('en') : printable(cell ?? '?').replaceAll('\n', '\\n');
  const lines = [headings, ...rows];
  const widths = headings.map((_, column) =>
    lines.reduce((width, line) => Math.max(width, text(line[column]).length), 0),
  );
  const numeric = headings.map((_, column) => rows.some((row) => typeof row[column] === 'number'));
  const pad = (cell: Cell, column: number): string =>
    text(cell)[numeric[column] ? 'padStart' : 'padEnd'](widths[column]!);
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}

export function indent(text: string): string {
  return text.replace(/^/gm, '  ');
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}
