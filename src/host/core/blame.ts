import type { PortState } from '../../cluster/core/port-evidence.ts';
import { someOf } from '../../text/printable.ts';
import type { MatrixRow } from '../../imex/core/matrix.ts';

type DomainRow = Pick<MatrixRow, 'status' | 'connections'>;

/** One of the job's nodes, as this node finds it. */
export interface NodeLook {
  name: string;
  /** The job's port there. */
  port: PortState;
  /** Undefined if `nvidia-imex-ctl -N` could not reach it. */
  row: DomainRow | undefined;
}

export interface DomainLook {
  /** This node's position in `nodes`. */
  self: number;
  nodes: readonly NodeLook[];
  /** Why this node's IMEX is not ready, unless that only waits for its peers. */
  ownFault: string | undefined;
  /** Why this node's own row is missing, if it is. */
  noAnswer: string | undefined;
}

export type Blame =
  | { on: 'nobody' }
  | { on: 'own IMEX' | 'own links' | 'unclear'; why: string }
  /** One of the sound nodes is the `witness`: it stays to see that the job does fail elsewhere. */
  | { on: 'others'; why: string; witness: boolean };

const CONNECTED = 'CONNECTED';
/** With IMEX_WAIT_FOR_QUORUM=FULL, a sound IMEX waits for a missing peer. */
export const WAITING_FOR_PEERS = 'WAITING_FOR_PEERS';

/** Where the job's port is closed, the IMEX that answers is another job's, and its row is about other nodes. */
function rowOf({ port, row }: NodeLook): DomainRow | undefined {
  return port === 'refused' ? undefined : row;
}

/** Why a peer has no IMEX to connect to. Its host answers, so the fault is its own, and its own prolog will find that. */
export function whyAbsent({ nodes, self }: DomainLook, position: number): string | undefined {
  const node = nodes[position];
  if (!node || position === self) return undefined;
  const state = rowOf(node)?.status;
  if (state && state !== 'READY' && state !== WAITING_FOR_PEERS) return `the IMEX of ${node.name} is ${state}`;
  const seen = nodes.some((other) => rowOf(other)?.connections[position] === CONNECTED);
  return node.port === 'refused' && !seen ? `${node.name} runs no IMEX on the job's port` : undefined;
}

/**
 * A broken link is the fault of the end that has more of them, and of both ends if they have as many. Each node can
 * apply that by itself, and the one with the most always finds itself at fault. `excused` peers are left out.
 */
export function assignBlame(look: DomainLook, excused: readonly string[] = []): Blame {
  const { self, ownFault, noAnswer } = look;
  if (ownFault) return { on: 'own IMEX', why: ownFault };
  const all = look.nodes.map((node, at) => ({ ...node, at, row: rowOf(node), absence: whyAbsent(look, at) }));
  type Node = (typeof all)[number];
  const own = all[self];
  const counted = all.filter((node) => node !== own && !excused.includes(node.name));
  if (!own || counted.length === 0) return { on: 'nobody' };
  const peers = counted.filter(({ absence }) => !absence);

  const words = (a: Node, b: Node): string[] =>
    [a.row && (a.row.connections[b.at] ?? 'UNKNOWN'), b.row && (b.row.connections[a.at] ?? 'UNKNOWN')].filter(
      (word) => word !== undefined,
    );
  const badWord = (a: Node, b: Node): string | undefined => words(a, b).find((word) => word !== CONNECTED);
  const lost = peers.filter((peer) => badWord(own, peer) ?? (!words(own, peer).length && peer.port !== 'accepted'));
  // Where neither end can be asked, a node that this one reaches is taken to have lost the same peers.
  const isLostTo = (peer: Node, other: Node): boolean =>
    words(peer, other).length > 0 ? badWord(peer, other) !== undefined : !lost.includes(other);
  const lossesOf = (peer: Node): number => 1 + peers.filter((other) => other !== peer && isLostTo(peer, other)).length;

  const PORTS: Partial<Record<PortState, string>> = { silent: 'no answer on its port', refused: 'its port refuses' };
  const describe = (peer: Node): string =>
    `${peer.name} (${[badWord(own, peer), PORTS[peer.port]].filter(Boolean).join(', ') || 'not probed'})`;
  const noConnection = `no connection to ${someOf(lost.map(describe), 18)}`;

  const ours = lost.filter((peer) => lossesOf(peer) <= lost.length);
  if (ours.length > 0) {
    // A frozen IMEX still accepts connections, and looks from here just like a link that does not come up.
    const isMute = (peer: Node): boolean =>
      peer.port === 'accepted' && !peer.row && !/MISMATCH|AUTH/.test(badWord(own, peer) ?? '');
    return { on: ours.every(isMute) ? 'unclear' : 'own links', why: `${own.name} has ${noConnection}` };
  }
  const faults = [
    ...counted.flatMap(({ absence }) => absence ?? []),
    ...(lost.length > 0 ? [`there is ${noConnection}`] : []),
  ];
  if (faults.length > 0) {
    const witness = peers.every((peer) => peer.at > self || lost.includes(peer));
    return { on: 'others', why: faults.join('; '), witness };
  }
  if (own.row?.status === 'READY') return { on: 'nobody' };
  if (own.row) return { on: 'unclear', why: `the IMEX of ${own.name} is ${own.row.status}, though it is connected` };
  return { on: 'unclear', why: `${noAnswer}, so nothing is known of ${someOf(peers.map(({ name }) => name))}` };
}
