import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { formatDuration } from '../../text/duration.ts';
import { messageOf, printable } from '../../text/printable.ts';
import { redactJson, redactText } from './redact.ts';

export const LARGEST_FILE = 4 * 1024 * 1024;
export const MISSING_FILE = 'missing.txt';

/** Text goes in as it is, and anything else as JSON. */
export type Content = string | object;

export function textOfLines(lines: readonly string[]): string {
  return lines.map((line) => `${printable(line)}\n`).join('');
}

/** A .tar.gz that is written as its files come. Nothing gets in unredacted, and no source can hold it up. */
export class Archive {
  /** One line for each thing that is not in it, or not whole, with the reason. */
  readonly missing: string[] = [];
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
      this.miss(what, messageOf(error));
      return undefined;
    } finally {
      clearTimeout(timer);
      this.#attempts.delete(attempt);
    }
  }

  /** One attempt for one file. */
  async collect(path: string, get: (signal: AbortSignal) => Promise<Content>): Promise<void> {
    const content = await this.attempt(path, get);
    if (content !== undefined) await this.add(path, content);
  }

  /** For text of any length, of which the end counts. What came before a failure is kept. */
  async collectEnd(
    path: string,
    read: (onText: (chunk: string) => void, signal: AbortSignal) => Promise<void>,
  ): Promise<void> {
    let text = '';
    const onText = (chunk: string): void => {
      text += chunk;
      if (text.length > 2 * LARGEST_FILE) text = this.#endOf(path, text);
    };
    const whole = await this.attempt(path, (signal) => read(onText, signal).then(() => true));
    if (whole || text) await this.add(path, text);
  }

  async add(path: string, content: Content): Promise<void> {
    const body =
      typeof content === 'string'
        ? redactText(this.#endOf(path, content))
        : this.#endOf(path, `${JSON.stringify(redactJson(content), null, 2)}\n`);
    // Parts of a path come from the cluster, and from its pods.
    const parts = `${this.#folder}/${path}`.split('/').map((part) => part.replace(/[^\w.-]|^\.|^$/g, '_'));
    this.files++;
    const taken = new Promise((resolve) => {
      // A failure of the output is thrown by `finish`.
      if (!this.#tar.destroyed) this.#tar.entry({ name: parts.join('/') }, body, resolve).on('error', resolve);
    });
    await Promise.race([taken, this.#written]);
  }

  miss(what: string, why: string): void {
    const line = redactText(`${what}: ${why}`);
    if (!this.missing.includes(line)) this.missing.push(line);
  }

  /** Fails every attempt from now on, and those under way. */
  stop(why: Error): void {
    this.#stopped = why;
    for (const attempt of this.#attempts) attempt.abort(why);
  }

  /** Rejects if the output has failed. */
  async finish(): Promise<void> {
    await this.add(MISSING_FILE, textOfLines(this.missing));
    this.#tar.finalize();
    await this.#written;
  }

  /** From the start of a line, so that no secret is parted from its name. */
  #endOf(path: string, text: string): string {
    const bytes = Buffer.from(text);
    if (bytes.length <= LARGEST_FILE) return text;
    this.miss(path, `only its last ${LARGEST_FILE / 1024 / 1024} MiB are kept`);
    return bytes.toString('utf8', bytes.indexOf('\n', bytes.length - LARGEST_FILE - 1) + 1 || bytes.length);
  }
}
