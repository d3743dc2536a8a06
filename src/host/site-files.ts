// Reads the site's lists of nodes, and keeps the daemon from overwriting the site's files.
import { createHash } from 'node:crypto';
import { readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { privateHostsPath } from '../imex/private-hosts.ts';
import { imexFilePaths } from '../imex/programs.ts';
import type { Settings } from '../settings/settings.ts';
import { runtimeFiles } from '../supervisor/runtime-files.ts';
import { InputError } from '../text/input-error.ts';
import { MIB } from '../text/limits.ts';
import { quoted } from '../text/printable.ts';
import { readTextFile } from '../text/read-file.ts';
import type { PeersContent } from './core/follower.ts';

const MAX_LIST_BYTES = MIB;
const MAX_LINKS = 40;

/** It is asynchronous, because a network file system that hangs must not stop the loop. It never rejects. */
export async function readListFile(path: string): Promise<PeersContent> {
  try {
    const text = await readTextFile(path, MAX_LIST_BYTES);
    return { digest: createHash('sha256').update(text).digest('hex'), text };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    let fault = `cannot be read (${code}): check its path and permissions`;
    if (code === 'ENOENT') fault = 'does not exist: create it, with one address or host name a line';
    if (error instanceof InputError) fault = message.slice(quoted(path).length + 1);
    return { digest: fault, fault };
  }
}

export interface SiteFiles {
  peersFile: string;
  imexConfig: string;
  /** The one that `imexConfig` names. */
  nodesFile: string;
}

/** Refuses a peers file that cannot be one, and settings that would have one of the site's own files overwritten. */
export function checkSiteFiles({ peersFile, imexConfig, nodesFile }: SiteFiles, settings: Settings): void {
  if (attempt(() => statSync(peersFile).isFile()) === false) {
    throw new InputError(
      `PEERS_FILE (--peers-file) is ${quoted(peersFile)}, which is not a regular file: name a text file with one address or host name a line`,
    );
  }
  const { configDir, runtimeDir, hostsFile } = settings;
  const replaced = (setting: string, paths: string[]): [string, string][] =>
    paths.flatMap((path) => [path, `${path}.new`]).map((path) => [setting, path]);
  const written: [string, string][] = [
    ['HOSTS_FILE (--hosts-file)', hostsFile],
    ['RUNTIME_DIR (--runtime-dir)', privateHostsPath(runtimeDir)],
    ...replaced('CONFIG_DIR (--config-dir)', Object.values(imexFilePaths(configDir))),
    ...replaced('RUNTIME_DIR (--runtime-dir)', Object.values(runtimeFiles(runtimeDir))),
  ];
  const kept = {
    'the peers file': peersFile,
    "the host's IMEX config": imexConfig,
    "the nodes file of the host's IMEX config": nodesFile,
  };
  for (const [what, own] of Object.entries(kept)) {
    const [setting, path] = written.find(([, candidate]) => isSameFile(candidate, own)) ?? [];
    if (!path) continue;
    throw new InputError(
      `${setting} would have ${quoted(path)} overwritten, which is ${what} (${quoted(own)}): give the supervisor a place of its own`,
    );
  }
}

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
  const target = links < MAX_LINKS ? attempt(() => readlinkSync(join(folder, basename(path)))) : undefined;
  return target === undefined ? join(folder, basename(path)) : destination(resolve(folder, target), links + 1);
}

/** True also through symbolic links, hard links and bind mounts. */
export function isSameFile(left: string, right: string): boolean {
  const [a, b] = [left, right].map((path) => attempt(() => statSync(path, { bigint: true })));
  return a && b ? a.dev === b.dev && a.ino === b.ino : destination(left) === destination(right);
}
