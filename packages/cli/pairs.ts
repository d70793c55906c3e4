import { CommanderError } from 'commander';
import { warn } from './output.js';

/** Wrong usage may be met before the parser has reached the flag. */
export function wantsJson(): boolean {
  return process.argv.includes('--json');
}

export function reportUsage(message: string): void {
  warn(wantsJson() ? JSON.stringify({ code: 'INVALID_ARGUMENT', message }) : `error: ${message}`);
}

export function wrongUsage(message: string): CommanderError {
  reportUsage(message);
  return new CommanderError(2, 'deadheat.usage', message);
}

/** Parsed here and not by commander, whose message would repeat the text, password and all. */
export function pairs(flag: string, texts: readonly string[] = []): Record<string, string> {
  const entries = texts.map(
    (text) => /^([A-Za-z0-9][\w.-]{0,99})=(.+)$/s.exec(text)?.slice(1) as [string, string] | undefined,
  );
  if (entries.includes(undefined))
    throw wrongUsage(`${flag} takes NAME=VALUE, such as default=postgres://host/database.`);
  const named = Object.fromEntries(entries as [string, string][]);
  if (Object.keys(named).length < entries.length) throw wrongUsage(`${flag} has the same name twice.`);
  return named;
}

/** NAME=URL pairs. `env:VARIABLE` in a URL's place keeps its password off the command line. */
export function namedUrls(flag: string, texts: readonly string[] = []): Record<string, string> {
  const entries = Object.entries(pairs(flag, texts)).map(([name, given]) => {
    const [, variable] = /^env:(\w+)$/.exec(given) ?? [];
    const url = variable ? process.env[variable] : given;
    if (!url) throw wrongUsage(`${flag} ${name} names the variable ${variable}, which is not set.`);
    return [name, url];
  });
  return Object.fromEntries(entries);
}
