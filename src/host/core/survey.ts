// Puts what the nodes of a rack or a job say of themselves together, and finds what is wrong.
import { blameLinks, type BrokenLink } from '../../imex/core/blame.ts';
import { CONNECTED } from '../../imex/core/matrix.ts';

/** One node, as the `rack` command has found it. */
export interface SurveyedNode {
  name: string;
  /** Why it could not be asked. */
  error: string | null;
  /** Null if Slurm does not know it. */
  slurm: { state: string; reason: string | null } | null;
  /** Null if no supervisor answers there. */
  imex: { ready: boolean; reason: string; message: string; address: string | null; pending: string | null } | null;
  peers: { node: string; address: string; connection: string | null }[];
  jobs: number[];
  lastVerdict: { job: number; outcome: string; why: string } | null;
}

/** One sentence for each problem. `amongThemselves` leaves out the links to other nodes, which a job does not use. */
export function problemsOf(nodes: readonly SurveyedNode[], amongThemselves: boolean): string[] {
  const byAddress = new Map(nodes.map(({ imex, name }) => [imex?.address, name]));
  const known = nodes.flatMap(({ name, peers }) =>
    peers.map(({ node, address, connection }) => ({ from: name, to: byAddress.get(address) ?? node, connection })),
  );
  const listed = new Set(known.map(({ to }) => to));
  const faults = new Map(nodes.map((node) => [node.name, faultOf(node, listed.has(node.name))]));
  // The links to a node that has no working IMEX say nothing new.
  const isDown = new Set(nodes.flatMap(({ name, error, imex }) => (error || imex?.ready ? [] : name)));
  const links = known.flatMap(({ from, to, connection }): BrokenLink[] => {
    const counts = !isDown.has(to) && (!amongThemselves || faults.has(to));
    return counts && connection && connection !== CONNECTED ? [{ from, to, status: connection }] : [];
  });
  return [
    ...nodes.flatMap(({ name, slurm }) => (slurm?.reason ? `${name} is ${slurm.state} in Slurm: ${slurm.reason}` : [])),
    ...[...faults.values()].flatMap((fault) => fault ?? []),
    ...blameLinks(links).map(({ message, remedy }) => `${message}. ${remedy}`),
  ];
}

function faultOf({ name, error, imex, slurm, jobs, lastVerdict }: SurveyedNode, isListed: boolean): string | undefined {
  if (error) return `${name} cannot be asked: ${error}`;
  if (imex && !imex.ready) return `${name} is not ready (${imex.reason}): ${imex.message}`;
  if (imex) return imex.pending ? `${name} waits for a reload: ${imex.pending}` : undefined;
  // Where each job gets its own domain, an idle node runs no IMEX.
  const isIdle = (slurm ?? lastVerdict) !== null && jobs.length === 0 && !isListed;
  return isIdle ? undefined : `${name} runs no supervisor: see 'systemctl status compute-domain-daemon' there`;
}
