import { type Command, Option } from 'commander';
import type { IssuedToken, TokenDescription } from '../../api/access/tokens.js';
import { ROLES, type Role } from '../../protocol/grant.js';
import { duration, repeated } from '../flags.js';
import { show, table, warn } from '../output.js';

async function ask<Answer>(method: string, path: string, body?: object): Promise<Answer> {
  const { HttpGateway } = await import('../../client/gateway-http.js');
  return new HttpGateway({}).request<Answer>(method, `v1/tokens${path}`, { body });
}

export function addToken(program: Command): void {
  const token = program.command('token').description("issue, rotate and revoke applications' tokens");
  /** The secret is alone on standard output, for a script to capture. */
  const hand = (issued: IssuedToken, note: string): Promise<void> =>
    show(program.opts().json, issued, ({ token }) => {
      warn(`${note} Keep the secret now: it can't be shown again.`);
      return token;
    });

  token
    .command('create')
    .description('issue a token, and print its secret')
    .argument('<name>')
    .addOption(new Option('--role <role>', 'each includes those before it').choices(ROLES).makeOptionMandatory())
    .option('--prefix <text>', 'limit it to names that start with this; repeat it for more', repeated)
    .option('--expires <duration>', 'how long each of its secrets lasts; for ever by default', duration)
    .action(async (name: string, { prefix, ...rest }: { role: Role; prefix?: string[]; expires?: string }) => {
      const issued = await ask<IssuedToken>('POST', '', { name, prefixes: prefix, ...rest });
      await hand(issued, `Token ${name} has the role ${issued.role} on ${reachOf(issued)}.`);
    });

  token
    .command('list')
    .description('list the tokens, without their secrets')
    .action(async () => {
      const { tokens } = await ask<{ tokens: TokenDescription[] }>('GET', '');
      await show(program.opts().json, tokens, listing);
    });

  token
    .command('rotate')
    .description('give a token a new secret, while the old one goes on working for a time')
    .argument('<name>')
    .option('--overlap <duration>', 'how long; 24h by default', duration)
    .action(async (name: string, flags: { overlap?: string }) => {
      const issued = await ask<IssuedToken>('POST', `/${encodeURIComponent(name)}/rotate`, flags);
      const [, old] = issued.secrets;
      await hand(issued, old ? `The old secret works until ${timeOf(old.expiresAt)}.` : 'The old secret has ended.');
    });

  token
    .command('revoke')
    .description('end a token, with its open streams and its console passes')
    .argument('<name>')
    .option('--old', 'end only the secrets that a rotation has replaced')
    .action(async (name: string, { old = false }: { old?: boolean }) => {
      await ask('DELETE', `/${encodeURIComponent(name)}?old=${old}`);
      const what = old ? `the old secrets of token ${name}` : `token ${name}`;
      await show(program.opts().json, { name, revoked: old ? 'old' : 'all' }, () => `Revoked ${what}`);
    });
}

function reachOf({ prefixes }: TokenDescription): string {
  return prefixes.map((prefix) => `${prefix}*`).join(' ') || 'all names';
}

function timeOf(at: number | undefined): string {
  return at === undefined ? 'never' : new Date(at).toISOString().replace(/\.\d+Z$/, 'Z');
}

function listing(tokens: readonly TokenDescription[]): string {
  const rows = tokens.map((one) => {
    const [current, old] = one.secrets;
    const times = current ? [timeOf(current.createdAt), timeOf(current.expiresAt)] : ['', 'expired'];
    return [one.name, one.role, reachOf(one), ...times, old ? timeOf(old.expiresAt) : ''];
  });
  if (rows.length === 0) return "No tokens but the cluster's own.";
  return table(['TOKEN', 'ROLE', 'REACHES', 'ISSUED', 'EXPIRES', 'OLD SECRET UNTIL'], rows);
}
