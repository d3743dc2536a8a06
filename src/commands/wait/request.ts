import { parseDuration } from '../../text/duration.ts';
import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';
import { checkName, readTarget } from '../connect.ts';
import type { Target } from '../../domain/find-domains.ts';
import type { WaitFlags } from './command.ts';

/** Node's timers end at 2^31 ms. */
const LONGEST_TIMEOUT_HOURS = 576;

export interface WaitRequest {
  target: Target | { kind: 'daemonset'; name: string };
  connected: boolean;
  oneClique: boolean;
  nodes: number | undefined;
  timeoutMs: number;
}

export function readRequest(domain: string | undefined, flags: WaitFlags): WaitRequest {
  const { connected = false, oneClique = false, daemonset, driver, driverNamespace, nodes, timeout } = flags;
  const name = domain ?? daemonset;
  if (name === undefined) throw new InputError('wait: nothing to wait for: give a DOMAIN or --daemonset NAME');
  if (domain !== undefined && daemonset !== undefined) {
    throw new InputError(`--daemonset: ${quoted(daemonset)} cannot go with the domain ${quoted(domain)}: give one`);
  }
  if (driver !== undefined && daemonset === undefined) {
    throw new InputError(`--driver: ${quoted(driver)} applies only to a DaemonSet: use --daemonset NAME, or drop it`);
  }
  if (driverNamespace !== undefined && domain === undefined) {
    throw new InputError(
      `--driver-namespace: ${quoted(driverNamespace)} applies only to a domain: give the DaemonSet's with --namespace`,
    );
  }
  if ((connected || oneClique) && domain === undefined) {
    const flag = connected ? '--connected' : '--one-clique';
    throw new InputError(`${flag}: it applies only to a domain, not to the DaemonSet ${quoted(name)}: drop it`);
  }
  checkName('--daemonset', daemonset, 'name');
  const target = domain === undefined ? ({ kind: 'daemonset', name } as const) : readTarget(domain);
  checkName('--driver', driver, 'driver');
  if (nodes !== undefined && !(/^\d{1,9}$/.test(nodes) && Number(nodes) >= 1)) {
    throw new InputError(`--nodes: ${quoted(nodes)} is not a count of nodes: give a whole number of at least 1`);
  }
  const timeoutMs = parseDuration(timeout);
  if (timeoutMs === undefined || timeoutMs > LONGEST_TIMEOUT_HOURS * 3_600_000) {
    throw new InputError(
      `--timeout: ${quoted(timeout)} is not a duration of up to ${LONGEST_TIMEOUT_HOURS}h: write it as 90s or 5m, or 0 to ask once`,
    );
  }
  return {
    target,
    connected,
    oneClique,
    nodes: nodes === undefined ? undefined : Number(nodes),
    timeoutMs: Math.ceil(timeoutMs),
  };
}
