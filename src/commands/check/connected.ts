import { readFileSync } from 'node:fs';
import { CONNECTIONS_DEADLINE_MS } from '../../timing.ts';
import { imexFilePaths } from '../../imex/programs.ts';
import { ImexQueries } from '../../imex/queries.ts';
import { counted, messageOf } from '../../text/printable.ts';
import { currentCheck, type WaitView } from './current.ts';
import { failed, type CheckResult } from './state.ts';

/** The last question may run over the deadline, because its answer is what names the peers. */
const SHORTEST_QUERY_MS = 3000;

/** Asks IMEX itself, since what the supervisor knows of connections is some seconds old. */
export async function connectedCheck(runtimeDir: string, view: WaitView, leftMs: number): Promise<CheckResult> {
  const { configDir, self, peers } = view;
  if (!self || peers.length === 0) return { passed: true, why: `${view.reason}: ${view.message}; no peer is listed` };
  const name = ({ node, address }: { node: string; address: string }): string =>
    node === address ? address : `${node} (${address})`;
  const unknown = (why: string): CheckResult =>
    failed(`PeerUnconnected: ${why}, so nothing is known of ${peers.map(name).join(', ')}`);

  const { configPath, nodesPath } = imexFilePaths(configDir);
  let nodes: string[];
  try {
    nodes = readFileSync(nodesPath, 'utf8').split('\n');
  } catch (error) {
    return unknown(messageOf(error));
  }
  // IMEX numbers its peers by their lines in the nodes file. Under release 0.1, that holds slots' names or addresses.
  const position = (member: typeof self): number =>
    member.position ?? (nodes.includes(member.address) ? nodes.indexOf(member.address) : member.index);
  const deadlineMs = Math.min(Math.max(leftMs, SHORTEST_QUERY_MS), CONNECTIONS_DEADLINE_MS);
  const row = await new ImexQueries(configPath, runtimeDir).ownRow(position(self), deadlineMs);
  if ('why' in row) return unknown(row.why);
  const unconnected = peers.flatMap((peer) => {
    const word = row.words.get(position(peer)) ?? 'UNKNOWN';
    return word === 'CONNECTED' ? [] : [`${name(peer)} is ${word}`];
  });
  const all = counted(peers.length, 'peer');
  if (unconnected.length > 0) {
    return failed(`PeerUnconnected: no connection to ${unconnected.length} of ${all}: ${unconnected.join(', ')}`);
  }

  const after = await currentCheck(runtimeDir);
  if (!after.passed) return after;
  if (JSON.stringify(after.view) !== JSON.stringify(view)) return unknown('the list changed while IMEX answered');
  return { passed: true, why: `${after.why}; connected to ${all}` };
}
