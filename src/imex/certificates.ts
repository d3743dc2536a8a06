import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { MIB } from '../text/limits.ts';
import type { Log } from '../text/log.ts';
import { readBytesSync } from '../text/read-file.ts';
import { watchFiles } from './file-watch.ts';

/** A key and its certificate are often written one after the other, and IMEX should get them as a pair. */
const SETTLE_MS = 1000;
/** For a change that no event shows, such as one behind a symbolic link to another folder. */
const REREAD_MS = 60_000;
const MAX_CERTIFICATE_BYTES = 4 * MIB;

/** Undefined while a file is missing or empty, as in the middle of a rotation. */
function digest(paths: readonly string[]): string | undefined {
  try {
    const contents = paths.map((path) => readBytesSync(path, MAX_CERTIFICATE_BYTES));
    if (contents.some((content) => content.length === 0)) return undefined;
    return contents.reduce((hash, content) => hash.update(content), createHash('sha256')).digest('hex');
  } catch {
    return undefined;
  }
}

/** `time` is RFC 3339. */
export function changedSince(paths: readonly string[], time: string): boolean {
  try {
    return paths.some((path) => statSync(path).ctimeMs > Date.parse(time));
  } catch {
    // A rotation is under way, and the watch will see its end.
    return false;
  }
}

/** Calls `onRotation` once for each change of the files' content. Only a digest is kept. */
export async function watchCertificates(paths: readonly string[], log: Log, onRotation: () => void): Promise<void> {
  let known = digest(paths);
  let settling: NodeJS.Timeout | undefined;
  const look = (before?: string): void => {
    const current = digest(paths);
    settling = undefined;
    if (current === undefined || current === known) return;
    if (current !== before) {
      settling = setTimeout(look, SETTLE_MS, current);
      return;
    }
    known = current;
    log.info('CertificatesRotated', "IMEX's mTLS files have changed");
    onRotation();
  };
  const touch = (): void => void (settling ??= setTimeout(look, 50));
  setInterval(touch, REREAD_MS).unref();
  await watchFiles(paths, log, touch);
}
