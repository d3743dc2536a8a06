// RUNTIME_DIR/imex.json, the record that a supervisor leaves for the next one. It is only a hint: see succession.ts.
import { existsSync, rmSync } from 'node:fs';
import { digestOf } from '../imex/identify.ts';
import { inspectProcess } from '../imex/proc.ts';
import { replaceFile } from '../imex/replace-file.ts';
import { MIB, parseJson } from '../text/limits.ts';
import { quoted } from '../text/printable.ts';
import { readTextFileSync } from '../text/read-file.ts';
import { isRecord, type SupervisorRecord } from './core/record.ts';
import { runtimeFiles } from './runtime-files.ts';

/** Fields may be added to a format, and none changes its meaning. */
const FORMAT = 1;
/** It holds IMEX's config and the nodes file. */
const MAX_RECORD_BYTES = 8 * MIB;
const MAX_RECORD_VALUES = 200_000;

/** Undefined if there is none. Throws if any part of it is damaged. */
export function readRecord(runtimeDir: string): SupervisorRecord | undefined {
  const path = runtimeFiles(runtimeDir).record;
  if (!existsSync(path)) return undefined;
  const limits = { maxLength: MAX_RECORD_BYTES, maxValues: MAX_RECORD_VALUES };
  const { format, checksum, ...record } = Object(parseJson(readTextFileSync(path, MAX_RECORD_BYTES), 'it', limits));
  if (format !== FORMAT)
    throw new Error(`its format is ${quoted(`${JSON.stringify(format)}`)}, and this release reads ${FORMAT}`);
  // Release 0.2.0 wrote no checksum.
  if (checksum !== undefined && checksum !== digestOf(JSON.stringify(record))) throw new Error('its checksum is wrong');
  if (!isRecord(record)) throw new Error('a part is missing or damaged');
  return record;
}

/** Keeps the record and the pid file. Making one claims RUNTIME_DIR. */
export class RecordFile {
  readonly #paths: ReturnType<typeof runtimeFiles>;
  readonly #pidLine = `${process.pid} ${inspectProcess(process.pid)?.startTime}\n`;
  #saved: string | undefined;

  constructor(runtimeDir: string) {
    this.#paths = runtimeFiles(runtimeDir);
    quietly(() => replaceFile(this.#paths.pid, this.#pidLine));
  }

  /** Writes only when something has changed, or a file has been removed. */
  save(record: SupervisorRecord): void {
    const paths = this.#paths;
    const text = JSON.stringify(record);
    if (!existsSync(paths.pid)) quietly(() => replaceFile(paths.pid, this.#pidLine));
    if (text === this.#saved && existsSync(paths.record)) return;
    quietly(() => {
      replaceFile(paths.record, `${JSON.stringify({ format: FORMAT, checksum: digestOf(text), ...record })}\n`);
      this.#saved = text;
    });
  }

  remove(): void {
    const { pid, record, output } = this.#paths;
    for (const path of [record, output, pid]) quietly(() => rmSync(path, { force: true }));
  }
}

function quietly(write: () => unknown): void {
  try {
    write();
  } catch {
    // A folder that refuses these refuses the state file too, which is reported.
  }
}
