import { hostname } from 'node:os';
import { InputError } from '../../core/input-error.ts';
import { slotNames } from '../../core/peer-names.ts';
import { messageOf, quoted } from '../../core/text.ts';
import { HostsFile } from '../../host/hosts-file.ts';
import { interfaceAddresses } from '../../host/interfaces.ts';
import { lookUpName } from '../../host/name-lookup.ts';
import { PeersSource } from '../../host/peers-source.ts';
import { pidFilePath } from '../../host/pid-file.ts';
import { isOtherThanFile, isSameFile } from '../../host/same-file.ts';
import { stateFilePath } from '../../host/state-file.ts';
import { SystemdNotifier } from '../../host/systemd-notifier.ts';
import { WaitFile, waitFilePath } from '../../host/wait-file.ts';
import { imexFilePaths } from '../../imex/file-paths.ts';
import type { PlainHostSettings } from '../../settings/settings.ts';
import type { Role, RoleContext } from './role.ts';

export function plainHostRole(host: PlainHostSettings, context: RoleContext): Role {
  const { settings, log } = context;
  if (isOtherThanFile(host.peersFile)) {
    throw new InputError(
      `PEERS_FILE (--peers-file) is ${quoted(host.peersFile)}, which is not a regular file: name a text file with one address or host name a line`,
    );
  }
  protectHostFiles(host, context);
  const source = new PeersSource({
    path: host.peersFile,
    names: slotNames(settings.slots),
    nodeAddress: host.address,
    interfaces: interfaceAddresses,
    lookUp: lookUpName,
    onReload: () => systemd?.noteReload(),
    log,
  });
  const systemd: SystemdNotifier | undefined = process.env['NOTIFY_SOCKET']
    ? new SystemdNotifier({
        environment: process.env,
        lag: () => source.state.lag,
        isReloading: () => source.isReloading,
        log,
      })
    : undefined;
  return {
    source,
    reporters: [new WaitFile(settings, () => source.state), ...(systemd ? [systemd] : [])],
    node: hostname(),
    domain: null,
    lastApiContact: () => undefined,
    cleanUp() {
      try {
        new HostsFile(settings.hostsFile).ensure([], new Map());
      } catch (error) {
        log.warn('FilesUnwritable', `the slots' names stay behind: ${messageOf(error)}`);
      }
    },
  };
}

function protectHostFiles(host: PlainHostSettings, { settings, config }: RoleContext): void {
  const { configDir, runtimeDir, hostsFile } = settings;
  const replaced = (setting: string, paths: string[]): [string, string][] =>
    paths.flatMap((path) => [path, `${path}.new`]).map((path) => [setting, path]);
  const written: [string, string][] = [
    ['HOSTS_FILE (--hosts-file)', hostsFile],
    ...replaced('CONFIG_DIR (--config-dir)', Object.values(imexFilePaths(configDir))),
    ...replaced('RUNTIME_DIR (--runtime-dir)', [
      stateFilePath(runtimeDir),
      waitFilePath(runtimeDir),
      pidFilePath(runtimeDir),
    ]),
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
}
