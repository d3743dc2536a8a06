import { hostname } from 'node:os';
import { InputError } from '../../text/input-error.ts';
import { slotNames } from '../../core/model/names.ts';
import { messageOf, quoted } from '../../text/printable.ts';
import { HostsFile } from '../imex/hosts-file.ts';
import { interfaceAddresses } from '../interfaces.ts';
import { lookUpName } from './host-names.ts';
import { PeersSource } from './source.ts';
import { runtimeFiles } from '../runtime-files.ts';
import { isOtherThanFile, isSameFile } from './same-file.ts';
import { SystemdNotifier } from './systemd-notifier.ts';
import { imexFilePaths } from '../imex/programs.ts';
import type { PlainHostSettings } from '../../settings/settings.ts';
import type { Placement } from '../../core/model/layout.ts';
import type { MemberSource, SourceContext } from '../source.ts';

export function openPlainHost(host: PlainHostSettings, context: SourceContext): MemberSource {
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
  let placement: Placement = { kind: 'pending', reason: 'Joining', message: 'the supervisor is starting' };
  return {
    start: (wake) =>
      source.start((next) => {
        placement = next;
        wake();
      }),
    observe: () => ({ placement, peersFile: source.state }),
    publish(view) {
      systemd?.update(view);
      return Infinity;
    },
    reload: () => source.reload(),
    leave: async () => void (await Promise.allSettled([source.leave(), systemd?.finish()])),
    node: hostname(),
    domain: null,
    cleanUp() {
      try {
        new HostsFile(settings.hostsFile).ensure([], new Map());
      } catch (error) {
        log.warn('FilesUnwritable', `the slots' names stay behind: ${messageOf(error)}`);
      }
    },
  };
}

function protectHostFiles(host: PlainHostSettings, { settings, config }: SourceContext): void {
  const { configDir, runtimeDir, hostsFile } = settings;
  const replaced = (setting: string, paths: string[]): [string, string][] =>
    paths.flatMap((path) => [path, `${path}.new`]).map((path) => [setting, path]);
  const written: [string, string][] = [
    ['HOSTS_FILE (--hosts-file)', hostsFile],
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
}
