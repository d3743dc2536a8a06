import { InputError } from '../../text/input-error.ts';
import { quoted } from '../../text/printable.ts';
import type { ConnectivityState } from './connectivity.ts';

export interface Finding {
  /** Null when it is about the whole domain or DaemonSet. */
  node: string | null;
  reason: string;
  message: string;
}

/** What `wait` makes of one look at the cluster. */
export interface Gate {
  open: boolean;
  /** Null while the object that gives the count has not been read. */
  expected: ExpectedCount | null;
  readyNodes: number;
  /** Null unless `--connected` asks for it. */
  connectivity: ConnectivityState | null;
  missing: Finding[];
  /** Nodes that neither count nor hold the gate shut. */
  excluded: Finding[];
}

export function closedGate(expected: ExpectedCount | null, reason: string, message: string): Gate {
  return {
    open: false,
    expected,
    readyNodes: 0,
    connectivity: null,
    missing: [{ node: null, reason, message }],
    excluded: [],
  };
}

export type CountSource = '--nodes' | 'spec.numNodes' | 'usable nodes' | 'minimum';

export interface ExpectedCount {
  /** At least 1, so that zero of zero never passes. */
  count: number;
  source: CountSource;
}

export type CountBasis = { kind: 'domain'; name: string; numNodes: number } | { kind: 'daemonset'; usable: number };

/** The one place that says how many nodes a gate needs. `asked` is the value of `--nodes`. */
export function expectedCount(asked: number | undefined, basis: CountBasis): ExpectedCount {
  if (asked !== undefined) return asked >= 1 ? { count: asked, source: '--nodes' } : { count: 1, source: 'minimum' };
  if (basis.kind === 'daemonset') {
    return basis.usable >= 1 ? { count: basis.usable, source: 'usable nodes' } : { count: 1, source: 'minimum' };
  }
  if (basis.numNodes >= 1) return { count: basis.numNodes, source: 'spec.numNodes' };
  throw new InputError(
    `--nodes: the ComputeDomain ${quoted(basis.name)} has spec.numNodes ${basis.numNodes}, which does not say how many nodes to wait for: add --nodes N`,
  );
}
