// Follows a job's mesh as it forms, and decides what this node's prolog does.
import { blameLinks, type BrokenLink } from '../../imex/core/blame.ts';
import { CONNECTED, type MatrixRow } from '../../imex/core/matrix.ts';
import type { PortState } from '../../imex/tcp-probe.ts';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { someOf } from '../../text/printable.ts';

/** With IMEX_WAIT_FOR_QUORUM=FULL, a sound IMEX waits for a missing peer. */
const WAITING_FOR_PEERS = 'WAITING_FOR_PEERS';

export interface Outcome {
  /** `gone` is for a job that was cancelled, or that another node has sent back. */
  kind: 'pass' | 'drain' | 'send-back' | 'gone';
  why: string;
  /** The nodes that are shown to be cut off from the others. */
  culprits?: string[];
  /** A peer runs no IMEX. If that is its own fault, its own prolog fails the job. */
  lacksPeer?: boolean;
}

/** One of the job's nodes, as this node finds it. */
export interface MeshNode {
  /** In Slurm. */
  name: string;
  /** Its line in IMEX's nodes file. */
  position: number;
  /** What a connection to IMEX's port there meets. */
  port: PortState;
  /** Undefined if `nvidia-imex-ctl -N` could not reach it. */
  row: Pick<MatrixRow, 'status' | 'connections'> | undefined;
}

export type Mesh =
  | { kind: 'whole' | 'unproved'; why: string }
  /** This node's IMEX does not work, for a reason on this node. */
  | { kind: 'own-fault'; why: string }
  | {
      kind: 'broken';
      why: string;
      /** Changes when a node comes, goes or is found at fault. */
      shape: string;
      culprits: string[];
      /** This node has lost the most links. So has a sound node whose peers have died. */
      suspectsSelf: boolean;
      lacksPeer: boolean;
    };

export function brokenMesh(why: string): Mesh {
  return { kind: 'broken', why, shape: '', culprits: [], suspectsSelf: false, lacksPeer: false };
}

/** What the state of this node's IMEX means for the job. Undefined if it is up to the links. */
export function judgeOwnImex(
  node: string,
  view: Pick<NodeView, 'ready' | 'reason' | 'message' | 'child'>,
  hasPeers: boolean,
): Mesh | undefined {
  const state = view.child?.state;
  if (view.ready || (hasPeers && state === WAITING_FOR_PEERS)) return undefined;
  const why = `the IMEX of ${node} is not ready: ${view.reason}: ${view.message}`;
  // A list of nodes with a mistake in it, and a peer that IMEX waits for, would stop a sound node too.
  const waits = view.reason.startsWith('WaitingFor') || state?.startsWith('WAITING_FOR');
  return waits || view.reason === 'ShuttingDown' ? brokenMesh(why) : { kind: 'own-fault', why };
}

/** Judges the links among the job's nodes, of which this one comes first. `noMatrix` says why its row is missing. */
export function judgeLinks(found: readonly [MeshNode, ...MeshNode[]], noMatrix: string): Mesh {
  // Where IMEX's port is closed, the IMEX that answers queries is another job's, and its row is about other nodes.
  const nodes = found.map((node) => (node.port === 'refused' ? { ...node, row: undefined } : node));
  const [self] = found;
  const absences = nodes.slice(1).flatMap((node) => whyAbsent(node, nodes) ?? []);
  const present = nodes.filter((node, at) => at === 0 || !whyAbsent(node, nodes));
  const links = brokenLinks(self, present);
  if (absences.length === 0 && links.length === 0) {
    const peers = someOf(nodes.slice(1).map(({ name }) => name));
    if (!self.row) return { kind: 'unproved', why: `the IMEX ports of ${peers} are open, but ${noMatrix}` };
    if (self.row.status === 'READY') return { kind: 'whole', why: `IMEX is connected to ${peers}` };
    return brokenMesh(`the IMEX of ${self.name} is ${self.row.status}, though it is connected to ${peers}`);
  }

  const findings = blameLinks(links);
  // Lists that differ are a mistake in the set-up, and the odd one may be the right one.
  const listsDiffer = links.some(({ status }) => status.includes('MISMATCH') && !status.includes('VERSION'));
  // A node is shown to be cut off if two of the nodes that it has lost are connected to somebody else.
  const isShown = (lost: string[]): boolean =>
    present.filter((node) => lost.includes(node.name) && hasLink(node, present)).length >= 2;
  const shown = findings.flatMap(({ culprit, nodes: [, ...lost] }) => (culprit && isShown(lost) ? culprit : []));
  return {
    kind: 'broken',
    why: [...absences.slice(0, 3), ...findings.slice(0, 2).map(({ message }) => message)].join('; '),
    shape: [...present.map(({ name, port }) => `${name} ${port}`), ...shown].join(),
    culprits: listsDiffer ? [] : shown,
    suspectsSelf: findings.some(({ culprit }) => culprit === self.name),
    lacksPeer: absences.length > 0,
  };
}

function hasLink(node: MeshNode, nodes: readonly MeshNode[]): boolean {
  const connects = (from: MeshNode, to: MeshNode): boolean => from.row?.connections[to.position] === CONNECTED;
  return nodes.some((other) => other !== node && (connects(node, other) || connects(other, node)));
}

/** Why a peer whose host answers has no IMEX to connect to. */
function whyAbsent(node: MeshNode, nodes: readonly MeshNode[]): string | undefined {
  const state = node.row?.status;
  if (state && state !== 'READY' && state !== WAITING_FOR_PEERS) return `the IMEX of ${node.name} is ${state}`;
  return node.port === 'refused' && !hasLink(node, nodes) ? `${node.name} runs no IMEX for this job` : undefined;
}

function brokenLinks(self: MeshNode, nodes: readonly MeshNode[]): BrokenLink[] {
  const statusOf = (from: MeshNode, to: MeshNode): string => {
    if (from.row) return from.row.connections[to.position] ?? 'UNKNOWN';
    return from.name === self.name && to.port !== 'accepted' ? 'no answer on its port' : CONNECTED;
  };
  return nodes
    .flatMap((from) => nodes.map((to) => ({ from: from.name, to: to.name, status: statusOf(from, to) })))
    .filter(({ from, to, status }) => from !== to && status !== CONNECTED);
}

/** What Slurm has last said of the job. */
export interface JobNews {
  ended: boolean;
  /** Those that another node's prolog named when it sent the job back. */
  culprits: readonly string[];
}

/** The times from a prolog's start at which it acts. A node that is at fault acts before those that it holds up. */
export function deadlinesFor(waitMs: number): Record<'settle' | 'drain' | 'sendBack' | 'suspected' | 'last', number> {
  return {
    /** Not a deadline: how long IMEX gets to connect to a peer that has just come. */
    settle: Math.min(20_000, waitMs / 3),
    drain: waitMs,
    sendBack: 1.5 * waitMs,
    /** A node that hears none of its peers gives them the time to name it. */
    suspected: 2 * waitMs,
    /** Even if peers keep coming and going. */
    last: 3 * waitMs,
  };
}

export interface Formation {
  node: string;
  waitMs: number;
  mesh: Mesh | undefined;
  seenAt: number;
  /** When the mesh last changed its shape. */
  changedAt: number;
  /** In all, so that one missed answer is no fault, and an IMEX that keeps ending is one. */
  unreadyMs: number;
}

export function startFormation(node: string, waitMs: number): Formation {
  return { node, waitMs, mesh: undefined, seenAt: 0, changedAt: 0, unreadyMs: 0 };
}

export function observe(before: Formation, mesh: Mesh, now: number): Formation {
  const shapeOf = (one: Mesh | undefined): string | undefined => (one?.kind === 'broken' ? one.shape : one?.kind);
  const stayedUnready = mesh.kind === 'own-fault' && (before.mesh ?? mesh).kind === 'own-fault';
  return {
    ...before,
    mesh,
    seenAt: now,
    changedAt: shapeOf(mesh) === shapeOf(before.mesh) ? before.changedAt : now,
    unreadyMs: before.unreadyMs + (stayedUnready ? now - before.seenAt : 0),
  };
}

/** Undefined means to look again. `news` is undefined while Slurm has not been asked, or gives no answer. */
export function decide(formation: Formation, news: JobNews | undefined): Outcome | undefined {
  const { node, mesh, seenAt: now } = formation;
  const deadlines = deadlinesFor(formation.waitMs);
  const isSettled = now - formation.changedAt >= deadlines.settle || now >= deadlines.last;
  switch (mesh?.kind) {
    case undefined:
      return undefined;
    case 'whole':
      return { kind: 'pass', why: mesh.why };
    case 'unproved':
      // A query that says nothing must not stop every job of a site.
      return isSettled ? { kind: 'pass', why: mesh.why } : undefined;
    case 'own-fault':
      if (now >= deadlines.drain && formation.unreadyMs >= deadlines.settle) return { kind: 'drain', why: mesh.why };
      return now >= deadlines.last ? { kind: 'send-back', why: mesh.why } : undefined;
    case 'broken': {
      const { why, culprits, suspectsSelf, lacksPeer } = mesh;
      if (suspectsSelf && news?.culprits.includes(node)) return { kind: 'drain', why };
      if (isSettled && now >= deadlines.drain && culprits.includes(node)) return { kind: 'drain', why };
      if (news?.ended) return { kind: 'gone', why };
      const isDue = isSettled && now >= (suspectsSelf ? deadlines.suspected : deadlines.sendBack);
      return isDue ? { kind: 'send-back', why, culprits, lacksPeer } : undefined;
    }
  }
}
