import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { ApiError } from '../../kube/client.ts';
import { formatDuration } from '../../text/duration.ts';
import { formatSize, MIB } from '../../text/limits.ts';
import { messageOf, printable } from '../../text/printable.ts';
import { redactJson, redactText } from './redact.ts';

export const MAX_FILE_BYTES = 4 * MIB;
export const MISSING_FILE = 'missing.txt';

/** A string goes in as text, and anything else as JSON. */
export type Content = string | object;

export function textOfLines(lines: readonly string[]): string {
  return lines.map((line) => `${printable(line)}\n`).join('');
}

/**
 * A .tar.gz that is written as its files come. Every file is redacted, has its control characters escaped, and is cut
 * to a limit. Every source has a deadline.
 */
export class Archive {
  /** One line for each thing that is not in it, or not whole, with the reason. */
  readonly missing = new Set<string>();
  /** The same for what this user may not read. That is no fault, and a tenant has many of these. */
  readonly forbidden = new Set<string>();
  files = 0;
  readonly #folder: string;
  readonly #deadlineMs: number;
  readonly #tar = pack();
  readonly #written: Promise<void>;
  readonly #attempts = new Set<AbortController>();
  #stopped: Error | undefined;

  /** All files go into `folder`. */
  constructor(output: Writable, folder: string, deadlineMs: number) {
    this.#folder = folder;
    this.#deadlineMs = deadlineMs;
    this.#written = pipeline(this.#tar, createGzip(), output);
    this.#written.catch((error: Error) => this.stop(error));
  }

  /** Resolves to undefined, and notes why, if `get` fails or is too slow. */
  async attempt<T>(what: string, get: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    const attempt = new AbortController();
    const { signal } = attempt;
    const late = new Error(`not done within ${formatDuration(this.#deadlineMs)}`);
    const timer = setTimeout(() => attempt.abort(late), this.#deadlineMs);
    this.#attempts.add(attempt);
    try {
      if (this.#stopped) throw this.#stopped;
      const aborted = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
      return await Promise.race([aborted, get(signal)]);
    } catch (error) {
      if (error instanceof ApiError && error.code === 403) this.forbid(what, error.message);
      else this.miss(what, messageOf(error));
      return undefined;
    } finally {
      clearTimeout(timer);
      this.#attempts.delete(attempt);
    }
  }

  /** Adds a file with what `get` gives, or notes why it gave nothing. */
  async collect(path: string, get: (signal: AbortSignal) => Promise<Content>): Promise<void> {
    const content = await this.attempt(path, get);
    if (content !== undefined) await this.add(path, content);
  }

  /** Adds the end of a stream of text. If the stream fails, what it gave until then is kept. */
  async collectEnd(
    path: string,
    read: (onText: (chunk: string) => void, signal: AbortSignal) => Promise<void>,
  ): Promise<void> {
    let text = '';
    const onText = (chunk: string): void => {
      text += chunk;
      if (text.length > 2 * MAX_FILE_BYTES) text = this.#endOf(path, text);
    };
    const whole = await this.attempt(path, (signal) => read(onText, signal).then(() => true));
    if (whole || text) await this.add(path, text);
  }

  async add(path: string, content: Content): Promise<void> {
    const text =
      typeof content === 'string'
        ? redactText(this.#endOf(path, content))
        : `${JSON.stringify(redactJson(content), null, 2)}\n`;
    // Line ends and tabs stay. An escape inside a JSON string is still the same string to a parser.
    const body = this.#endOf(path, text.replace(/[^\n\t]+/g, printable));
    // Parts of a path come from the cluster.
    const parts = `${this.#folder}/${path}`.split('/').map((part) => part.replace(/[^\w.-]|^\.|^$/g, '_'));
    this.files++;
    const taken = new Promise((resolve) => {
      // A failure of the output is thrown by `finish`.
      if (!this.#tar.destroyed) this.#tar.entry({ name: parts.join('/') }, body, resolve).on('error', resolve);
    });
    await Promise.race([taken, this.#written]);
  }

  miss(what: string, why: string): void {
    this.missing.add(redactText(`${what}: ${why}`));
  }

  forbid(what: string, why: string): void {
    this.forbidden.add(redactText(`${what}: ${why}`));
  }

  /** Fails every attempt from now on, and those under way. */
  stop(why: Error): void {
    this.#stopped = why;
    for (const attempt of this.#attempts) attempt.abort(why);
  }

  /** Rejects if the output has failed. */
  async finish(): Promise<void> {
    await this.add(MISSING_FILE, textOfLines([...this.missing, ...this.forbidden]));
    this.#tar.finalize();
    await this.#written;
  }

  /** Cuts at the start of a line, so that no secret loses the name by which it is recognised. */
  #endOf(path: string, text: string): string {
    const bytes = Buffer.from(text);
    if (bytes.length <= MAX_FILE_BYTES) return text;
    this.miss(path, `only its last ${formatSize(MAX_FILE_BYTES)} are kept`);
    return bytes.toString('utf8', bytes.indexOf('\n', bytes.length - MAX_FILE_BYTES - 1) + 1 || bytes.length);
  }
}
