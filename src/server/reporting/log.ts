// The node's log: one JSON object a line, on standard error. Each thread writes its own lines.
import { type Logger, pino, stdTimeFunctions } from 'pino';
import { type ErrorData, SqlError } from '../../base/errors.ts';
import { LogOutput } from './log-output.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export const log: Logger = pino(
  { base: undefined, timestamp: stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
  new LogOutput((lines) => log.error({ lines }, 'lines were dropped while the log could not be written')),
);

export function logBug(error: unknown): void {
  log.error({ err: error }, 'internal error');
}

/** What a client is told of an error. A bug of the door's own is also logged, with its stack. */
export function reportable(thrown: unknown): ErrorData {
  const error = SqlError.from(thrown);
  if (error !== thrown) logBug(thrown);
  return error.toData();
}
