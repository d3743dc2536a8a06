export type LogFields = Readonly<Record<string, string | number | boolean | object | undefined>>;

/** Every line has a reason: one CamelCase word to search for and to count. */
export type LogLine = (reason: string, message: string, fields?: LogFields) => void;

export interface Log {
  error: LogLine;
  warn: LogLine;
  info: LogLine;
  debug: LogLine;
}

const drop: LogLine = () => {};
export const SILENT_LOG: Log = { error: drop, warn: drop, info: drop, debug: drop };

/** Warns of each trouble once for as long as it lasts, however often it is found again. */
export class Troubles {
  readonly #log: Log;
  readonly #reason: string;
  #current = new Set<string>();

  constructor(log: Log, reason: string) {
    this.#log = log;
    this.#reason = reason;
  }

  /** Returns true if there were troubles and now there are none. */
  set(troubles: readonly (string | undefined)[]): boolean {
    const before = this.#current;
    this.#current = new Set(troubles.filter((trouble) => trouble !== undefined));
    for (const trouble of this.#current) if (!before.has(trouble)) this.#log.warn(this.#reason, trouble);
    return before.size > 0 && this.#current.size === 0;
  }
}
