// Faults that only one daemon sees. On loopback and without root, the kernel cannot give one process a clock or routes
// of its own, so they are made inside its Node.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Pod } from './pod.ts';

const PRELOAD = fileURLToPath(new URL('distortions.cjs', import.meta.url));

const unreachableFolder = (pod: Pod): string => `${pod.logFile}.unreachable`;

/** From the pod's next start, its supervisor's wall clock is off by this much, and `cutOneWay` works on it. */
export function distort(pod: Pod, { clockAheadMs = 0 } = {}): Pod {
  mkdirSync(unreachableFolder(pod), { recursive: true });
  pod.env.NODE_OPTIONS = `--require ${JSON.stringify(PRELOAD)}`;
  pod.env.SIM_CLOCK_AHEAD_MS = String(clockAheadMs);
  pod.env.SIM_UNREACHABLE = unreachableFolder(pod);
  return pod;
}

/**
 * Until the returned function is called, the connections that `from`'s supervisor opens to `to` get no answer.
 * IMEX's own connections are not touched: `cutLink` cuts both.
 */
export function cutOneWay(from: Pod, to: Pod): () => void {
  if (!from.env.SIM_UNREACHABLE) throw new Error(`Call distort() on the pod of ${from.nodeName} before it starts`);
  const file = join(unreachableFolder(from), to.address);
  writeFileSync(file, '');
  return () => rmSync(file, { force: true });
}

/**
 * Cuts the link between two nodes, until the returned function is called: between their IMEXes, and also between the
 * supervisors of pods that were distorted.
 */
export function cutLink(a: Pod, b: Pod): () => void {
  const cutFrom = (from: Pod, to: Pod): (() => void)[] => [
    from.imex.cut(to.address),
    ...(from.env.SIM_UNREACHABLE ? [cutOneWay(from, to)] : []),
  ];
  const mends = [...cutFrom(a, b), ...cutFrom(b, a)];
  return () => mends.forEach((mend) => mend());
}
