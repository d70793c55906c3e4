import { hidingSecrets } from '../runtime/secrets.js';
import { withoutPassword } from '../store/url.js';

/** Any user of the machine can read a process's arguments. Its title is written over them. */
export function hideSecretArguments(): void {
  const given = process.argv.slice(2);
  const shown = given.map(hiddenIn);
  if (shown.some((text, index) => text !== given[index])) process.title = ['deadheat', ...shown].join(' ');
}

/** A message may repeat an argument that was mistyped or misplaced. */
export function withoutSecrets(message: string): string {
  const rest = process.argv.slice(2).reduce((text, given) => text.replaceAll(given, () => hiddenIn(given)), message);
  return hidingSecrets([process.env.DEADHEAT_TOKEN, process.env.DEADHEAT_EXTRA_TOKEN], process.argv)(rest);
}

function hiddenIn(argument: string): string {
  return hidingSecrets([], [])(argument.replace(/\w{1,20}:\/\/.*/s, withoutPassword));
}
