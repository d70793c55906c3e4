import { destination, type Logger, pino } from 'pino';

export type { Logger };

/** JSON lines on standard error. DEADHEAT_LOG_LEVEL sets how much. */
export function createLogger(node: string): Logger {
  const level = process.env.DEADHEAT_LOG_LEVEL ?? 'info';
  return pino({ level, base: { node }, formatters: { level: (label) => ({ level: label }) } }, destination(2));
}
