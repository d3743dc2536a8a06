import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { NodeView, PeersFileState } from '../core/model/node-view.ts';
import { waitRecordOf, type WaitRecord } from '../core/model/wait-record.ts';
import { replaceFile } from './replace-file.ts';

export function waitFilePath(runtimeDir: string): string {
  return join(runtimeDir, 'wait.json');
}

/** A reporter that keeps the record for `check --wait`. It writes only on a change; the state file proves life. */
export class WaitFile {
  readonly #path: string;
  readonly #configDir: string;
  readonly #peersFile: () => PeersFileState | null;
  #written: string | undefined;
  #finished = false;

  constructor(folders: { runtimeDir: string; configDir: string }, peersFile: () => PeersFileState | null = () => null) {
    this.#path = waitFilePath(folders.runtimeDir);
    this.#configDir = folders.configDir;
    this.#peersFile = peersFile;
  }

  update(view: NodeView): void {
    const text = `${JSON.stringify(waitRecordOf(view, this.#configDir, this.#peersFile()))}\n`;
    if (this.#finished || (text === this.#written && existsSync(this.#path))) return;
    try {
      replaceFile(this.#path, text);
      this.#written = text;
    } catch {
      // An old record could let a wait pass. The next turn tries again.
      this.#remove();
    }
  }

  async finish(): Promise<void> {
    this.#finished = true;
    this.#remove();
  }

  #remove(): void {
    this.#written = undefined;
    try {
      rmSync(this.#path, { force: true });
    } catch {
      // Then the state file beside it cannot be replaced either.
    }
  }
}

export function readWaitFile(runtimeDir: string): WaitRecord | undefined {
  try {
    const record = JSON.parse(readFileSync(waitFilePath(runtimeDir), 'utf8')) as WaitRecord;
    return Array.isArray(record.peers) ? record : undefined;
  } catch {
    return undefined;
  }
}
