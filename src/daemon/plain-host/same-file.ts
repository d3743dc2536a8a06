import { readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';

const MOST_LINKS = 40;

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Where a path leads, also if the file, its folder or a link's target does not exist yet. */
function destination(path: string, links = 0): string {
  const real = attempt(() => realpathSync(path));
  if (real !== undefined || path === dirname(path)) return real ?? path;
  const folder = destination(dirname(path), links);
  const target = links < MOST_LINKS ? attempt(() => readlinkSync(join(folder, basename(path)))) : undefined;
  return target === undefined ? join(folder, basename(path)) : destination(resolve(folder, target), links + 1);
}

/** True also through symbolic links, hard links and bind mounts. */
export function isSameFile(left: string, right: string): boolean {
  const [a, b] = [left, right].map((path) => attempt(() => statSync(path, { bigint: true })));
  return a && b ? a.dev === b.dev && a.ino === b.ino : destination(left) === destination(right);
}

export function isOtherThanFile(path: string): boolean {
  return attempt(() => statSync(path).isFile()) === false;
}
