import { readFileSync, rmSync } from 'node:fs';
import { InputError } from '../text/input-error.ts';
import { quoted } from '../text/printable.ts';
import { replaceFile } from './replace-file.ts';
import { runtimeFiles } from './runtime-files.ts';

function read(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

/** With its start time, a pid names one process for good. Empty if it has ended. */
function identify(pid: string): string {
  const stat = read(`/proc/${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return stat && fields[0] !== 'Z' ? `${Number.parseInt(stat, 10)} ${fields[19]}` : '';
}

/** Keeps a second supervisor away from this one's files and child. `unclean` says that the last one was killed. */
export function claimRuntimeDir(runtimeDir: string): { unclean: boolean; release: () => void } {
  const path = runtimeFiles(runtimeDir).pid;
  const last = read(path);
  const pid = /^\d+/.exec(last)?.[0];
  if (pid && identify(pid) === last && last !== identify('self')) {
    throw new InputError(
      `RUNTIME_DIR (--runtime-dir) is ${quoted(runtimeDir)}, which a running supervisor (pid ${pid}) uses: stop that one, or give this one folders of its own`,
    );
  }
  try {
    replaceFile(path, `${identify('self')}\n`);
  } catch {
    // The state file is in the same folder, and its failure is reported as FilesUnwritable.
    return { unclean: true, release: () => {} };
  }
  return { unclean: last !== '', release: () => rmSync(path, { force: true }) };
}
