import { quoted } from '../../text/printable.ts';
import type { ImexConfig } from '../../imex/core/config.ts';

// What a plain host's own IMEX config means for ours. The site's tools go on reading that one.

const BIND = 'IMEX_CMD_BIND_INTERFACE_IP';

type Keys = ReadonlyMap<string, string>;

const servesQueries = (host: Keys): boolean => host.get('IMEX_CMD_ENABLED') === '1' && !host.get(BIND)?.includes('{{');
const isLocalOnly = (address = ''): boolean => ['127.0.0.1', '::1', 'localhost'].includes(address);

/** Where IMEX is to answer queries. Empty leaves that as the host's config has it. */
export function commandAddress(host: Keys, nodeAddress: string | undefined, hasIpv6: boolean): string {
  const given = host.get(BIND);
  if (nodeAddress && (!servesQueries(host) || isLocalOnly(given))) return nodeAddress;
  // With no address, nvidia-imex-ctl dials [::].
  return hasIpv6 || (given && !given.includes('{{')) ? '' : '0.0.0.0';
}

/** What would otherwise come as a surprise, as the reason and the message of a warning. */
export function hostConfigWarnings(path: string, host: Keys, ours: ImexConfig, isListed: boolean): [string, string][] {
  const { settings, command } = ours;
  const warnings: [string, string][] = [];
  if (host.size === 0)
    warnings.push(['EmptyIMEXConfig', `${quoted(path)} has no KEY=VALUE line, so IMEX runs with its defaults`]);
  const hostAddress = host.get(BIND) || '0.0.0.0';
  const hostPort = Number(host.get('IMEX_CMD_PORT') || command.port);
  if (servesQueries(host) && (hostAddress !== (settings.get(BIND) || '0.0.0.0') || hostPort !== command.port)) {
    warnings.push([
      'HostToolsCutOff',
      `IMEX answers queries at ${command.address} port ${command.port}, where nvidia-imex-ctl on ${quoted(path)} does not ask: set ${BIND} and IMEX_CMD_PORT in that file alone`,
    ]);
  }
  if (servesQueries(host) && isLocalOnly(host.get(BIND)) && host.get(BIND) === settings.get(BIND)) {
    warnings.push([
      'CommandPortLocal',
      `${quoted(path)} has ${BIND}=${command.address}, so nvidia-imex-ctl -N cannot ask the peers: leave it empty`,
    ]);
  }
  const checksNames = settings.get('IMEX_ENABLE_AUTH_ENCRYPTION') === '1';
  if (checksNames && !isListed && !settings.get('IMEX_SECURITY_TARGET_OVERRIDE')) {
    warnings.push([
      'SlotNamesAuthenticated',
      "IMEX checks a peer's certificate or principal against the name that it dials, which is a slot's: unless yours are for those names, set PEER_NAMES=listed, or IMEX_SECURITY_TARGET_OVERRIDE in IMEX's config",
    ]);
  }
  return warnings;
}
