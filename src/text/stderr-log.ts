import { constants, fstatSync, openSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { SILENT_LOG, type Log, type LogFields, type LogLine } from './log.ts';
import { counted, printable } from './printable.ts';

const DEBUG_VERBOSITY = 5;
const LONGEST_BACKLOG = 1024 * 1024;
const FLUSH_MS = 500;
const TERMINAL_RETRY_MS = 50;

export interface StderrLog extends Log {
  dropped(): number;
  /** For the last lines before an exit. It gives up on a reader that has stalled. */
  flush(): Promise<void>;
}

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

/**
 * A stream to standard error that never blocks, as Node's own does when its reader stalls. Undefined for a file, which
 * has no reader, and for a terminal of another user, which we cannot open.
 */
function streamToReader(): Writable | undefined {
  const stat = fstatSync(2);
  if (stat.isFIFO() || stat.isSocket()) return new Socket({ fd: 2, readable: false });
  if (!stat.isCharacterDevice()) return undefined;
  try {
    // Opened anew, since the shell shares the flags of our own descriptor.
    const terminal = openSync('/proc/self/fd/2', constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    return new Writable({ write: (bytes: Buffer, _, done) => writeWhenTaken(terminal, bytes, done) });
  } catch {
    return undefined;
  }
}

function writeWhenTaken(terminal: number, bytes: Buffer, done: (error?: Error) => void): void {
  let rest = bytes;
  try {
    rest = bytes.subarray(writeSync(terminal, bytes));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') return done(error as Error);
  }
  if (rest.length === 0) done();
  else setTimeout(writeWhenTaken, TERMINAL_RETRY_MS, terminal, rest, done);
}

/** One line on standard error for each event. It never waits for the reader, and counts what it drops instead. */
export function createLog({ format, verbosity }: { format: LogFormat; verbosity: number }): StderrLog {
  const pipe = streamToReader();
  let dropped = 0;
  let told = 0;
  const at =
    (level: Level): LogLine =>
    (reason, message, fields = {}) => {
      const line = `${formatLine(format, new Date(), level, reason, message, fields)}\n`;
      try {
        if (!pipe) writeSync(2, line);
        else if (pipe.writable && pipe.writableLength < LONGEST_BACKLOG) pipe.write(line);
        else dropped += 1;
      } catch {
        // The disk is full, or the descriptor is closed.
        dropped += 1;
      }
    };
  pipe
    ?.on('error', () => {})
    .on('drain', () => {
      if (dropped > told)
        at('warn')('LogLinesDropped', `${counted(dropped - told, 'line')} dropped, because nobody read the log`);
      told = dropped;
    });
  return {
    error: at('error'),
    warn: at('warn'),
    info: at('info'),
    debug: verbosity >= DEBUG_VERBOSITY ? at('debug') : SILENT_LOG.debug,
    dropped: () => dropped,
    flush: () =>
      Promise.race([new Promise<void>((done) => (pipe ? pipe.write('', () => done()) : done())), sleep(FLUSH_MS)]),
  };
}
