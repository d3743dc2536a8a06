import type { AddressMap, Layout } from '../../imex/core/layout.ts';
import type { PeerChange, SignalReason, SkipReason } from './measurement.ts';
import { SIGNAL_DELAY_MS, LONGEST_SIGNAL_DELAY_MS, SIGNAL_WINDOW_MS } from '../../timing.ts';

export type PeerDiff =
  { signal: true; reason: PeerChange; names: string[] } | { signal: false; reason: 'unchanged' | 'removal' };

/** What a running IMEX has yet to be told by SIGUSR1, and when it may be. */
export interface Signals {
  /** The names whose address it has not been told, and why. */
  untold: ReadonlyMap<string, SignalReason>;
  /** When the first and the last of those addresses became known. */
  gains: { firstAt: number; lastAt: number } | undefined;
  newCertificates: boolean;
  /**
   * IMEX's window runs from when it handles a signal, which a stop or a busy machine can delay.
   * So ours runs from its answer to a query that was begun after the signal.
   */
  window: { opensAt: number } | { afterQuery: number };
}

/**
 * Decides on SIGUSR1: it is due when some name has an address that it did not have before.
 * Comparing sizes would miss a replacement, and comparing sets of addresses would miss a swap.
 */
export function diffPeers(before: AddressMap, after: AddressMap): PeerDiff {
  const gained = [...after].filter(([name, address]) => before.get(name) !== address);
  if (gained.length === 0) return { signal: false, reason: after.size < before.size ? 'removal' : 'unchanged' };

  const known = new Set(before.values());
  const names = gained.map(([name]) => name);
  if (gained.every(([, address]) => known.has(address))) return { signal: true, reason: 'swap', names };
  return { signal: true, reason: names.some((name) => before.has(name)) ? 'replacement' : 'addition', names };
}

export function noSignals(window: Signals['window']): Signals {
  return { untold: new Map(), gains: undefined, newCertificates: false, window };
}

export function afterAddresses(signals: Signals, before: Layout | undefined, after: Layout, now: number): Signals {
  const untold = new Map([...signals.untold].filter(([name]) => after.hosts?.has(name)));
  const gains = untold.size > 0 ? signals.gains : undefined;
  const diff = diffPeers(before?.hosts ?? new Map(), after.hosts ?? new Map());
  if (!diff.signal) return { ...signals, untold, gains };
  for (const name of diff.names) untold.set(name, diff.reason);
  return { ...signals, untold, gains: { firstAt: gains?.firstAt ?? now, lastAt: now } };
}

/**
 * When a signal that is due may go. IMEX drops further signals for five seconds after one, so it waits while more
 * joins may follow. `arriving` counts the daemons that are about to join. It is undefined with a peers file.
 */
export function signalTime({ window, gains }: Signals, layout: Layout, arriving: number | undefined): number {
  if (!('opensAt' in window)) return Infinity;
  const full = layout.peers.length + 1 >= layout.nodes.length;
  if (!gains || arriving === undefined || full) return window.opensAt;
  const quietAt = gains.lastAt + (arriving > 0 ? SIGNAL_DELAY_MS.arriving : SIGNAL_DELAY_MS.alone);
  return Math.max(window.opensAt, Math.min(quietAt, gains.firstAt + LONGEST_SIGNAL_DELAY_MS));
}

export function afterAnswer(signals: Signals, query: number, now: number): Signals {
  const handled = 'afterQuery' in signals.window && query > signals.window.afterQuery;
  return handled ? { ...signals, window: { opensAt: now + SIGNAL_WINDOW_MS } } : signals;
}

/** Why a SIGUSR1 is due, if one is. */
export function dueSignal({ untold, newCertificates }: Signals): SignalReason | undefined {
  const [first] = untold.values();
  return first ?? (newCertificates ? 'certificates' : undefined);
}

/** Why a change of the peers costs no SIGUSR1 of its own, if it costs none. `signals` is undefined with no IMEX. */
export function skippedSignal(
  before: Layout | undefined,
  after: Layout,
  signals: Signals | undefined,
): SkipReason | undefined {
  if (!before?.hosts || !after.hosts || before === after || before.identity !== after.identity) return undefined;
  const diff = diffPeers(before.hosts, after.hosts);
  if (diff.signal) return signals ? dueSignal(signals) && 'merged' : 'fresh_process';
  if (diff.reason === 'removal') return 'removal';
  return after.peers.some((peer, at) => peer.ready !== before.peers[at]?.ready) ? 'readiness' : undefined;
}
