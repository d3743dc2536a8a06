import type { Layout } from '../model/layout.ts';
import type { SkipReason } from '../model/measurement.ts';
import { dueSignal } from './child.ts';
import type { Supervision } from './supervision.ts';

/** Name to canonical address, for filled slots alone. */
export type AddressMap = ReadonlyMap<string, string>;

export type PeerChange = 'addition' | 'replacement' | 'swap';

export type PeerDiff =
  { signal: true; reason: PeerChange; names: string[] } | { signal: false; reason: 'unchanged' | 'removal' };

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

/** Why writing `layout` will cost no SIGUSR1 of its own, if it changes the peers and will cost none. */
export function skippedSignal({ files, child }: Supervision, layout: Layout): SkipReason | undefined {
  const before = files.layout;
  if (!before?.hosts || !layout.hosts || before === layout || before.identity !== layout.identity) return undefined;
  const diff = diffPeers(before.hosts, layout.hosts);
  if (diff.signal && child.phase !== 'running') return 'fresh_process';
  if (diff.signal) return dueSignal(child) ? 'merged' : undefined;
  if (diff.reason === 'removal') return 'removal';
  return layout.peers.some((peer, at) => peer.ready !== before.peers[at]?.ready) ? 'readiness' : undefined;
}
