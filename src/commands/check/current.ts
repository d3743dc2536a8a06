import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { readPeersFile } from '../../host/peers-file.ts';
import { askSupervisor } from '../../supervisor/socket.ts';
import { messageOf } from '../../text/printable.ts';
import { isNoSupervisor, viewCheck } from './probe.ts';
import { failed, stateCheck, type CheckResult } from './state.ts';

const READ_DEADLINE_MS = 5000;

interface Line {
  index: number;
  address: string;
  /** Release 0.1 leaves it out. */
  position?: number;
}

/** What `check --wait` needs of the node's view. */
export type WaitView = Pick<NodeView, 'ready' | 'reason' | 'message' | 'signalPending' | 'peersFile' | 'configDir'> & {
  imexPid: number | null;
  self: Line | null;
  peers: (Line & { node: string })[];
};

/** Whether IMEX is ready and has been told of the peers as they are now. A pass comes with the view behind it. */
export async function currentCheck(runtimeDir: string, imexPeers = false): Promise<CheckResult & { view?: WaitView }> {
  const { view, state } = await look(runtimeDir, imexPeers);
  if (!view) return state;

  if (view.peersFile) {
    const { path, digest, lag } = view.peersFile;
    const content = await Promise.race([readPeersFile(path), sleep(READ_DEADLINE_MS, undefined, { ref: false })]);
    if (!content) return failed(`PeersFileNotInForce: ${path} cannot be read, because its file system does not answer`);
    if (content.digest !== digest) {
      const why = 'fault' in content ? content.fault : 'has changed, and the supervisor has not taken that in yet';
      return failed(`PeersFileNotInForce: ${path} ${why}`);
    }
    if (lag) return failed(`PeersFileNotInForce: ${lag}`);
  }
  if (!state.passed) return state;
  // The probes also pass while IMEX's files cannot be written.
  if (!view.ready) return failed(`${view.reason}: ${view.message}`);
  if (view.signalPending) return failed('SignalPending: nvidia-imex has not had the SIGUSR1 for the last change yet');
  return { ...state, view };
}

async function look(runtimeDir: string, imexPeers: boolean): Promise<{ view?: WaitView; state: CheckResult }> {
  try {
    const all = await askSupervisor(runtimeDir);
    const { ready, reason, message, signalPending, peersFile, configDir, index, position, address, child } = all;
    const self = index === null || position === null || address === null ? null : { index, position, address };
    const peers = all.peers.map(({ status: _status, connection: _connection, ...peer }) => peer);
    const view = {
      ready,
      reason,
      message,
      signalPending,
      peersFile,
      configDir,
      imexPid: child?.pid ?? null,
      self,
      peers,
    };
    return { view, state: viewCheck(all, imexPeers) };
  } catch (error) {
    const state = stateCheck(runtimeDir, imexPeers);
    if (isNoSupervisor(state)) return { state };
    const view = (error as NodeJS.ErrnoException).code === 'ENOENT' ? readWaitFile(runtimeDir) : undefined;
    return { view, state: view || !state.passed ? state : failed(`NoSupervisor: ${messageOf(error)}`) };
  }
}

/** A supervisor of release 0.1, which may still run under a newer command, has this file and no socket. */
function readWaitFile(runtimeDir: string): WaitView | undefined {
  try {
    const view = JSON.parse(readFileSync(join(runtimeDir, 'wait.json'), 'utf8')) as WaitView;
    return Array.isArray(view.peers) ? view : undefined;
  } catch {
    return undefined;
  }
}
