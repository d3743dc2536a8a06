import { CONNECTED } from '../../imex/core/matrix.ts';
import type { PeerView } from '../../supervisor/core/node-view.ts';
import { askMatrix } from '../../supervisor/socket.ts';
import { counted, messageOf } from '../../text/printable.ts';
import { currentCheck, type WaitView } from './current.ts';
import { failed, type CheckResult } from './state.ts';

export async function connectedCheck(runtimeDir: string, view: WaitView, leftMs: number): Promise<CheckResult> {
  const { self, peers } = view;
  if (!self || peers.length === 0) return { passed: true, why: `${view.reason}: ${view.message}; no peer is listed` };
  const name = ({ node, address }: { node: string; address: string }): string =>
    node === address ? address : `${node} (${address})`;
  const unknown = (why: string): CheckResult =>
    failed(`PeerUnconnected: ${why}, so nothing is known of ${peers.map(name).join(', ')}`);
  let fresh;
  try {
    fresh = await askMatrix(runtimeDir, Math.max(leftMs, 3000));
  } catch (error) {
    return unknown(messageOf(error));
  }
  const why = fresh.matrixError ?? fresh.view.connectionsUnknown;
  if (why) return unknown(why);
  const wordOf = ({ latest }: PeerView): string => latest?.outbound ?? 'UNKNOWN';
  const unconnected = fresh.view.peers.filter((peer) => wordOf(peer) !== CONNECTED);
  const all = counted(fresh.view.peers.length, 'peer');
  if (unconnected.length > 0) {
    const named = unconnected.map((peer) => `${name(peer)} is ${wordOf(peer)}`).join(', ');
    return failed(`PeerUnconnected: no connection to ${unconnected.length} of ${all}: ${named}`);
  }
  const after = await currentCheck(runtimeDir);
  return after.passed ? { passed: true, why: `${after.why}; connected to ${all}` } : after;
}
