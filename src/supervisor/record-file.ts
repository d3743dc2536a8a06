import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Tally } from './core/measurement.ts';
import type { NodeView } from './core/node-view.ts';
import { recordOf } from './core/record.ts';
import type { Supervision } from './core/supervision.ts';
import type { Actions } from './actions.ts';
import type { ImexFiles } from '../imex/files.ts';
import { inspectProcess, type ProcessId } from '../imex/proc.ts';
import { ensureFile } from '../imex/replace-file.ts';
import { runtimeFiles } from './runtime-files.ts';
import { RECORD_FORMAT, type SupervisorRecord } from './succession.ts';

export interface RecordSources {
  runtimeDir: string;
  keeper: ProcessId | undefined;
  files: ImexFiles;
  actions: Actions;
  tally: Tally;
}

/** Keeps the pid file, and the record for the next supervisor. Making one claims RUNTIME_DIR. */
export class RecordFile {
  readonly #sources: RecordSources;
  readonly #pidLine = `${process.pid} ${inspectProcess(process.pid)?.startTime}\n`;

  constructor(sources: RecordSources) {
    this.#sources = sources;
    quietly(() => ensureFile(runtimeFiles(sources.runtimeDir).pid, this.#pidLine));
    // Left by a supervisor of release 0.1 that was killed.
    quietly(() => rmSync(join(sources.runtimeDir, 'wait.json'), { force: true }));
  }

  /** Writes only when something has changed, or the file has been removed. */
  save(state: Supervision, view: NodeView, now: number): void {
    const { runtimeDir, keeper, files, actions, tally } = this.#sources;
    const { reason, since, secondsToReady, history, lastSignal, supervisorRestarts } = view;
    const child = recordOf(state, now);
    const record: SupervisorRecord = {
      keeper,
      configPath: files.configPath,
      imex: actions.imex && child && { id: actions.imex, config: files.config.text, child },
      outputOffset: actions.output.offset,
      counts: tally.of('signal-sent', 'signal-skipped', 'restart', 'dead-member'),
      view: { reason, since, secondsToReady, history, lastSignal, child: view.child, supervisorRestarts },
    };
    const paths = runtimeFiles(runtimeDir);
    const text = `${JSON.stringify({ format: RECORD_FORMAT, ...record })}\n`;
    quietly(() => ensureFile(paths.record, text) && ensureFile(paths.pid, this.#pidLine));
  }

  remove(): void {
    const { pid, record, output } = runtimeFiles(this.#sources.runtimeDir);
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
