import { setTimeout as sleep } from 'node:timers/promises';
import type { WaitRecord } from '../../core/model/wait-record.ts';
import { readPeersFile } from '../../daemon/plain-host/peers-file.ts';
import { readWaitFile, waitFilePath } from '../../daemon/wait-file.ts';
import { failed, stateVerdict, type Verdict } from './state.ts';

const READ_DEADLINE_MS = 5000;

/** Whether IMEX is ready and has been told of the peers as they are now. A pass comes with the record behind it. */
export async function currentVerdict(runtimeDir: string): Promise<Verdict & { record?: WaitRecord }> {
  const record = readWaitFile(runtimeDir);
  const state = stateVerdict(runtimeDir);
  if (state.why.startsWith('NoSupervisor:')) return state;
  if (!record) return state.passed ? failed(`NoSupervisor: ${waitFilePath(runtimeDir)} cannot be read`) : state;

  if (record.peersFile) {
    const { path, digest, lag } = record.peersFile;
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
  if (!record.ready) return failed(`${record.reason}: ${record.message}`);
  if (record.signalPending) return failed('SignalPending: nvidia-imex has not had the SIGUSR1 for the last change yet');
  return { ...state, record };
}
