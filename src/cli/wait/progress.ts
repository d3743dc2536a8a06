import { formatDuration } from '../../text/duration.ts';
import { printLines } from '../../text/terminal.ts';

const PACE_MS = 1000;
const REMINDER_MS = 30_000;

/** Whole lines on stderr, which suit a CI log as well as a terminal: on a change, and now and then without one. */
export class Progress {
  readonly #began = performance.now();
  #line = '';
  #printed: { line: string; at: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  get elapsedMs(): number {
    return performance.now() - this.#began;
  }

  show(line: string): void {
    this.#line = line;
    this.stop();
    const pause = line === this.#printed?.line ? REMINDER_MS : PACE_MS;
    const dueInMs = this.#printed ? this.#printed.at + pause - this.elapsedMs : 0;
    if (dueInMs > 0) this.#timer = setTimeout(() => this.#print(), dueInMs);
    else this.#print();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #print(): void {
    const at = this.elapsedMs;
    this.#printed = { line: this.#line, at };
    printLines(process.stderr, [`[${at < 1000 ? '0s' : formatDuration(at)}] ${this.#line}`]);
    this.show(this.#line);
  }
}
