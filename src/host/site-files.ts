import { readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { PlainHostSettings } from '../settings/settings.ts';
import { InputError } from '../text/input-error.ts';
import { quoted } from '../text/printable.ts';
import { privateHostsPath } from '../imex/private-hosts.ts';
import { imexFilePaths } from '../imex/programs.ts';
import { runtimeFiles } from '../supervisor/runtime-files.ts';
import type { SourceContext } from '../supervisor/source.ts';

const MOST_LINKS = 40;
/** Whoever leaves this in IMEX's config and sets another PEERS_FILE, as a prolog does, has meant to. */
const PACKAGED_NODES_FILE = '/etc/nvidia-imex/nodes_config.cfg';

/**
 * Refuses a peers file that cannot be one, and settings that would have one of the site's own files overwritten. Warns
 * if the site keeps its list in another file than the one that is followed.
 */
export function checkSiteFiles(host: PlainHostSettings, { settings, config, log, adopted }: SourceContext): void {
  if (!adopted && attempt(() => statSync(host.peersFile).isFile()) === false) {
    throw new InputError(
      `PEERS_FILE (--peers-file) is ${quoted(host.peersFile)}, which is not a regular file: name a text file with one address or host name a line`,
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
    'the peers file': host.peersFile,
    "the host's IMEX config": host.hostImexConfig.path,
    "the nodes file of the host's IMEX config": config.templateNodesPath,
  };
  for (const [what, own] of Object.entries(kept)) {
    const [setting, path] = written.find(([, candidate]) => own && isSameFile(candidate, own)) ?? [];
    if (!own || !path) continue;
    throw new InputError(
      `${setting} would have ${quoted(path)} overwritten, which is ${what} (${quoted(own)}): give the supervisor a place of its own`,
    );
  }
  const named = config.templateNodesPath;
  if (named && named !== PACKAGED_NODES_FILE && !isSameFile(named, host.peersFile)) {
    log.warn(
      'OtherNodesFile',
      `IMEX's config has IMEX_NODE_CONFIG_FILE=${quoted(named)}, but the peers come from ${quoted(host.peersFile)}: if the first is the site's list, set PEERS_FILE to it`,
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
  const target = links < MOST_LINKS ? attempt(() => readlinkSync(join(folder, basename(path)))) : undefined;
  return target === undefined ? join(folder, basename(path)) : destination(resolve(folder, target), links + 1);
}

/** True also through symbolic links, hard links and bind mounts. */
function isSameFile(left: string, right: string): boolean {
  const [a, b] = [left, right].map((path) => attempt(() => statSync(path, { bigint: true })));
  return a && b ? a.dev === b.dev && a.ino === b.ino : destination(left) === destination(right);
}
