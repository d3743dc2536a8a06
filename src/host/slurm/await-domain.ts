import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { imexFilePaths } from '../../imex/programs.ts';
import { askSupervisor } from '../../supervisor/socket.ts';
import { probePort } from '../../imex/tcp-probe.ts';
import { messageOf } from '../../text/printable.ts';
import { askImex } from '../../commands/local/look.ts';
import { readMatrix, type MatrixRow } from '../../imex/core/matrix.ts';
import { WAITING_FOR_PEERS, type DomainLook } from '../core/blame.ts';
import { jobsRunningOn } from './controller.ts';
import { Formation, type Decision, type JobNews } from '../core/formation.ts';
import type { PrologSettings } from './settings.ts';

const PROBE_DEADLINE_MS = 3000;
/** Each look makes IMEX ask all its peers, so they grow rarer. */
const FIRST_GAP_MS = 100;
const LONGEST_GAP_MS = 2000;
/** Only a job in trouble asks, but then on all its nodes. */
const NEWS_GAP_MS = 10_000;

export interface JobDomain {
  /** Of the job, or of all its components. */
  ids: readonly number[];
  /** Slurm's names, in the order of IMEX's nodes file. */
  names: readonly string[];
  self: number;
  port: number;
}

/** Waits until the job's IMEX is connected to all its peers, or until it is known whose fault it is that it is not. */
export async function awaitDomain(domain: JobDomain, { waitMs, runtimeDir }: PrologSettings): Promise<Decision> {
  const began = performance.now();
  const formation = new Formation(waitMs);
  let news: JobNews | undefined;
  let askedAt = -Infinity;
  for (let gapMs = FIRST_GAP_MS; ; gapMs = Math.min(gapMs * 1.3, LONGEST_GAP_MS)) {
    const { look, view } = await lookAt(domain, runtimeDir);
    const now = performance.now() - began;
    formation.note(look, now);
    const imex = view?.signalPending ? undefined : view?.child?.pid;
    if (imex && formation.takeSignal(now)) dialAgain(imex);
    if (!look.ownFault && (formation.isSettled(now) || now >= waitMs) && now - askedAt >= NEWS_GAP_MS) {
      [news, askedAt] = [await newsOf(domain), now];
    }
    const decision = formation.decide(now, news);
    if (decision) return decision;
    await sleep(gapMs);
  }
}

function dialAgain(imex: number): void {
  try {
    process.kill(imex, 'SIGUSR1');
  } catch {
    // It has ended, which the next look finds.
  }
}

async function newsOf({ ids, names }: JobDomain): Promise<JobNews | undefined> {
  const jobs = await jobsRunningOn(names).catch(() => undefined);
  return (
    jobs && {
      ended: !jobs.some(({ id }) => ids.includes(id)),
      sharedNodes: jobs.flatMap(({ id, nodes }) => (ids.includes(id) ? [] : nodes)),
    }
  );
}

async function lookAt(
  { names, self, port }: JobDomain,
  runtimeDir: string,
): Promise<{ look: DomainLook; view?: NodeView }> {
  const unready = (why: string): { look: DomainLook } => ({
    look: { self, nodes: [], ownFault: `the IMEX of ${names[self]} is not ready: ${why}`, noAnswer: undefined },
  });
  let view: NodeView;
  try {
    view = await askSupervisor(runtimeDir);
  } catch (error) {
    return unready(messageOf(error));
  }
  const waitsForPeers = names.length > 1 && view.child?.state === WAITING_FOR_PEERS;
  if (!view.ready && !waitsForPeers) return unready(`${view.reason}: ${view.message}`);

  const reply = names.length > 1 ? await askImex(imexFilePaths(view.configDir).configPath, ['-N', '-j']) : undefined;
  const rows = readMatrix(reply?.output ?? '', '', [])?.rows ?? [];
  const rowAt = (position: number): MatrixRow | undefined =>
    rows.find((row) => row.position === position && row.status !== 'UNAVAILABLE');
  const nodes = await Promise.all(
    names.map(async (name, position) => {
      const row = rowAt(position);
      if (position === self || rowAt(self)?.connections[position] === 'CONNECTED') {
        return { name, row, port: 'accepted' as const };
      }
      // A name that does not resolve has no address.
      const address = view.peers.find(({ index }) => index === position)?.address;
      return { name, row, port: address ? await probePort(address, port, PROBE_DEADLINE_MS) : ('silent' as const) };
    }),
  );
  const noAnswer = rows.length > 0 ? "nvidia-imex-ctl -N could not reach this node's IMEX" : reply?.ifUseless;
  return { look: { self, nodes, ownFault: undefined, noAnswer }, view };
}
