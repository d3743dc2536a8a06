import { writeSync } from 'node:fs';
import { SILENT_LOG, type Log, type LogFields, type LogLine } from './log.ts';
import { printable } from './printable.ts';

const DEBUG_VERBOSITY = 5;

export type Level = 'error' | 'warn' | 'info' | 'debug';
export type LogFormat = 'text' | 'json';

export function formatLine(
  format: LogFormat,
  time: Date,
  level: Level,
  reason: string,
  message: string,
  fields: LogFields,
): string {
  // What `printable` puts in place of a character is also that character's escape in JSON.
  if (format === 'json') return printable(JSON.stringify({ time, level, reason, message, ...fields }));
  const pairs = Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(
      ([key, value]) =>
        ` ${key}=${typeof value === 'string' && /^[\w.:/-]+$/.test(value) ? value : JSON.stringify(value)}`,
    );
  return printable(`${time.toISOString()} ${level.toUpperCase().padEnd(5)} ${reason}: ${message}${pairs.join('')}`);
}

/** One line on standard error for each event. */
export function createLog({ format, verbosity }: { format: LogFormat; verbosity: number }): Log {
  const at =
    (level: Level): LogLine =>
    (reason, message, fields = {}) => {
      try {
        writeSync(2, `${formatLine(format, new Date(), level, reason, message, fields)}\n`);
      } catch {
        // A log that is closed or full must not end the supervisor, and IMEX with it.
      }
    };
  const debug = verbosity >= DEBUG_VERBOSITY ? at('debug') : SILENT_LOG.debug;
  return { error: at('error'), warn: at('warn'), info: at('info'), debug };
}
