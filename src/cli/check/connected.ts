import { readFileSync } from 'node:fs';
import { layoutByAddresses, layoutByNames, type Layout } from '../../core/model/layout.ts';
import type { WaitRecord } from '../../core/model/wait-record.ts';
import { peerKey } from '../../core/supervision/connections.ts';
import { ConnectionQuery } from '../../daemon/imex/connection-query.ts';
import { imexFilePaths } from '../../daemon/imex/programs.ts';
import { messageOf, counted } from '../../text/printable.ts';
import { currentVerdict } from './current.ts';
import { failed, type Verdict } from './state.ts';

const LONGEST_QUERY_MS = 10_000;
/** The last question may run over the deadline, because its answer is what names the peers. */
const SHORTEST_QUERY_MS = 3000;

/** Asks IMEX itself: what the supervisor knows of connections can be a minute old. */
export async function connectedVerdict(runtimeDir: string, record: WaitRecord, leftMs: number): Promise<Verdict> {
  const { configDir, self, peers } = record;
  if (!self || peers.length === 0)
    return { passed: true, why: `${record.reason}: ${record.message}; no peer is listed` };
  const name = ({ node, address }: { node: string; address: string }): string =>
    node === address ? address : `${node} (${address})`;
  const unknown = (why: string): Verdict =>
    failed(`PeerUnconnected: ${why}, so nothing is known of ${peers.map(name).join(', ')}`);

  let layout: Layout;
  try {
    layout = layoutOf(self, record);
  } catch (error) {
    return unknown(messageOf(error));
  }
  const deadlineMs = Math.min(Math.max(leftMs, SHORTEST_QUERY_MS), LONGEST_QUERY_MS);
  const connections = await new ConnectionQuery(imexFilePaths(configDir).configPath, deadlineMs).ask(layout);
  if ('why' in connections) return unknown(connections.why);
  const unconnected = layout.peers.flatMap((peer) => {
    const state = connections.states.get(peerKey(peer));
    return state === 'CONNECTED' ? [] : [`${name(peer)} is ${state}`];
  });
  const all = counted(peers.length, 'peer');
  if (unconnected.length > 0) {
    return failed(`PeerUnconnected: no connection to ${unconnected.length} of ${all}: ${unconnected.join(', ')}`);
  }

  const after = await currentVerdict(runtimeDir);
  if (!after.passed) return after;
  if (JSON.stringify(after.record) !== JSON.stringify(record)) return unknown('the list changed while IMEX answered');
  return { passed: true, why: `${after.why}; connected to ${all}` };
}

/** IMEX numbers its peers by their lines in the nodes file, which holds either slots' names or addresses. */
function layoutOf(self: NonNullable<WaitRecord['self']>, { configDir, peers }: WaitRecord): Layout {
  const nodes = readFileSync(imexFilePaths(configDir).nodesPath, 'utf8').split('\n');
  const own = { ...self, node: '', ready: undefined };
  const others = peers.map((peer) => ({ ...peer, ready: undefined }));
  return nodes.includes(self.address) ? layoutByAddresses(own, others) : layoutByNames(own, others, nodes);
}
