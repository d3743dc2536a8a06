// Watches a job's mesh through the supervisor, which alone asks IMEX, until the prolog has its outcome.
import { setTimeout as sleep } from 'node:timers/promises';
import { readImexConfig } from '../../imex/core/config.ts';
import { CONNECTED, rowAt } from '../../imex/core/matrix.ts';
import { imexFilePaths } from '../../imex/programs.ts';
import { probePort } from '../../imex/tcp-probe.ts';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { askMatrix, askSupervisor } from '../../supervisor/socket.ts';
import { messageOf, someOf } from '../../text/printable.ts';
import { brokenMesh, deadlinesFor, decide, judgeLinks, judgeOwnImex, observe } from '../core/formation.ts';
import { startFormation, type JobNews, type Mesh, type MeshNode, type Outcome } from '../core/formation.ts';
import type { Job } from '../core/jobs.ts';
import { matchPeers, type JobNode, type JobPeers } from '../core/rack.ts';
import { newsOf } from './controller.ts';
import type { PrologSettings } from './settings.ts';
import { readState } from './state.ts';

const DEFAULT_IMEX_PORT = 50_000;
const PROBE_DEADLINE_MS = 3000;
const MAX_PROBED_PEERS = 32;
/** Each look makes IMEX ask all its peers, so the gap between looks grows. */
const GAP_MS = { first: 100, longest: 2000 };

/** `outside` names the job's nodes that a lasting domain does not have. */
export async function awaitMesh(
  job: Job,
  nodes: readonly JobNode[],
  isLasting: boolean,
  { waitMs, runtimeDir }: PrologSettings,
): Promise<Outcome & { outside: string[] }> {
  const began = performance.now();
  let formation = startFormation(job.node, waitMs);
  let outside: string[] = [];
  const news = followNews(job, deadlinesFor(waitMs).settle / 2);
  const peersIn = (view: NodeView): JobPeers => {
    const found = matchPeers(nodes, job.node, view, isLasting);
    outside = found.outside;
    return found;
  };
  try {
    for (let gapMs = GAP_MS.first; ; gapMs = Math.min(gapMs * 1.3, GAP_MS.longest)) {
      const mesh = await lookAtMesh(job.node, runtimeDir, peersIn, nodes.length > 1).catch((error: unknown): Mesh => ({
        kind: 'own-fault',
        why: `no supervisor runs on ${job.node}: ${messageOf(error)}`,
      }));
      formation = observe(formation, mesh, performance.now() - began);
      const outcome = decide(formation, news.latest);
      if (outcome) return { ...outcome, outside };
      await sleep(gapMs);
    }
  } finally {
    news.stop();
  }
}

/** Asks Slurm about the job from time to time. A mesh that forms in the usual time is there before the first request. */
function followNews(job: Job, gapMs: number): { latest: JobNews | undefined; stop(): void } {
  const stopped = new AbortController();
  const news = { latest: undefined as JobNews | undefined, stop: () => stopped.abort() };
  void (async () => {
    while (!news.latest?.ended && (await sleep(gapMs, true, { signal: stopped.signal }).catch(() => false))) {
      news.latest = await newsOf(job);
    }
  })();
  return news;
}

async function lookAtMesh(
  node: string,
  runtimeDir: string,
  peersIn: (view: NodeView) => JobPeers,
  hasPeers: boolean,
): Promise<Mesh> {
  const before = await askSupervisor(runtimeDir);
  const unready = judgeOwnImex(node, before, hasPeers);
  if (unready) return unready;
  const listed = peersIn(before);
  if (listed.missing.length > 0) {
    const cause = before.peersFile?.lag ? `: ${before.peersFile.lag}` : '';
    return brokenMesh(`the IMEX of ${node} has no address for ${someOf(listed.missing)}${cause}`);
  }
  if (listed.peers.length === 0) return judgeOwnImex(node, before, false) ?? { kind: 'whole', why: 'IMEX is ready' };

  const { view, matrix, matrixError } = await askMatrix(runtimeDir);
  const config = readImexConfig(readState(imexFilePaths(view.configDir).configPath));
  const port = Number(config.get('SERVER_PORT')) || DEFAULT_IMEX_PORT;
  const rowOf = (position: number): MeshNode['row'] => (matrix ? rowAt(matrix, position) : undefined);
  const ownPosition = before.position ?? 0;
  const self: MeshNode = { name: node, position: ownPosition, port: 'accepted', row: rowOf(ownPosition) };
  const peers = listed.peers.map(async ({ name, position, address }): Promise<MeshNode> => {
    const isConnected = self.row?.connections[position] === CONNECTED;
    const state = isConnected ? 'accepted' : await probePort(address, port, PROBE_DEADLINE_MS);
    return { name, position, port: state, row: rowOf(position) };
  });
  const noMatrix = matrixError ?? "nvidia-imex-ctl -N does not reach this node's IMEX";
  const links = judgeLinks([self, ...(await Promise.all(peers))], noMatrix);
  return judgeOwnImex(node, view, hasPeers) ?? links;
}

/** For a node with no IMEX of its own: the first of these peers to open the job's port or IMEX's usual one. */
export async function findPeerWithImex(
  peers: readonly JobNode[],
  jobPort: number,
  waitMs: number,
): Promise<JobNode | undefined> {
  const targets = peers
    .slice(0, MAX_PROBED_PEERS)
    .flatMap((peer) => [jobPort, DEFAULT_IMEX_PORT].map((port) => ({ peer, port })));
  const until = performance.now() + deadlinesFor(waitMs).settle;
  while (targets.length > 0 && performance.now() < until) {
    const states = await Promise.all(targets.map(({ peer, port }) => probePort(peer.host, port, PROBE_DEADLINE_MS)));
    if (states.includes('accepted')) return targets[states.indexOf('accepted')]?.peer;
    await sleep(GAP_MS.longest / 4);
  }
  return undefined;
}
