import { destination, type Logger, pino } from 'pino';
import { DeadheatError } from '../protocol/errors.js';

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

export type { Logger };

/** JSON lines on standard error. DEADHEAT_LOG_LEVEL sets how much. */
export function createLogger(node: string): Logger {
  const level = process.env.DEADHEAT_LOG_LEVEL || 'info';
  if (!LEVELS.includes(level))
    throw new DeadheatError('INVALID_ARGUMENT', `DEADHEAT_LOG_LEVEL must be one of ${LEVELS.join(', ')}.`);
  return pino({ level, base: { node }, formatters: { level: (label) => ({ level: label }) } }, destination(2));
}
