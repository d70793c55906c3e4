import { resolve } from 'node:path';
import type { Command } from 'commander';
import { isPem, type TlsSettings, tlsOptionsOf } from '../runtime/tls-settings.js';
import { wrongUsage } from './pairs.js';

export interface TlsFlags {
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  tlsMutual?: boolean;
}

export function withTlsFlags(command: Command): Command {
  return command
    .option('--tls-cert <file>', 'turns TLS on for every port, with this certificate (or DEADHEAT_TLS_CERT)')
    .option('--tls-key <file>', "the certificate's key (or DEADHEAT_TLS_KEY)")
    .option('--tls-ca <file>', "the CA that signs the services' certificates (or DEADHEAT_TLS_CA)")
    .option('--tls-mutual', "the cluster's token counts only with that CA's certificate (or DEADHEAT_TLS_MUTUAL=true)");
}

/** Half a setting is refused, since it must not leave a service without the TLS that was meant. */
export function tlsSettingsOf(flags: TlsFlags, name: string): TlsSettings | undefined {
  const { ca, cert, key } = tlsOptionsOf({ ca: flags.tlsCa, cert: flags.tlsCert, key: flags.tlsKey });
  const mutualText = process.env.DEADHEAT_TLS_MUTUAL || 'false';
  if (!['true', 'false'].includes(mutualText)) throw wrongUsage('DEADHEAT_TLS_MUTUAL must be true or false.');
  const mutual = flags.tlsMutual ?? mutualText === 'true';
  if (!cert && !ca && !mutual) return undefined;
  if (!cert)
    throw wrongUsage('TLS needs --tls-cert and --tls-key. To go without TLS, unset DEADHEAT_TLS_CA and the rest.');
  if (mutual && !ca)
    throw wrongUsage('--tls-mutual needs --tls-ca, or any public certificate would pass for a service.');
  if ([ca, cert, key].some((source) => source && isPem(source)))
    throw wrongUsage("a service's TLS settings are the paths of files, and not their contents.");
  return { ca: ca && resolve(ca), cert: resolve(cert), key: resolve(key!), mutual, name };
}

/** The same settings for a child process. Each variable is set, so that it inherits none. */
export function tlsEnvOf({ ca = '', cert = '', key = '', mutual = false }: TlsSettings = {}): NodeJS.ProcessEnv {
  return { DEADHEAT_TLS_CA: ca, DEADHEAT_TLS_CERT: cert, DEADHEAT_TLS_KEY: key, DEADHEAT_TLS_MUTUAL: String(mutual) };
}
