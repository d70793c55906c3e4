import { destination, type Logger, pino } from 'pino';
import { DeadheatError } from '../protocol/errors.js';
import { hidingSecrets } from './secrets.js';

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

export type { Logger };

export interface LogOwner {
  readonly id: string;
  readonly service: string;
  readonly token: string;
  readonly extraToken?: string;
  readonly store: { readonly url: string } | undefined;
  readonly databases: Readonly<Record<string, string>>;
}

/** JSON lines on standard error, with the node's secrets hidden. DEADHEAT_LOG_LEVEL sets how much. */
export function createLogger({ id, service, token, extraToken, store, databases }: LogOwner): Logger {
  const level = process.env.DEADHEAT_LOG_LEVEL || 'info';
  if (!LEVELS.includes(level))
    throw new DeadheatError('INVALID_ARGUMENT', `DEADHEAT_LOG_LEVEL must be one of ${LEVELS.join(', ')}.`);
  return pino(
    {
      level,
      base: { node: id, service },
      formatters: { level: (label) => ({ level: label }) },
      serializers: { msg: hidingSecrets([token, extraToken], [store?.url ?? '', ...Object.values(databases)]) },
    },
    destination(2),
  );
}
