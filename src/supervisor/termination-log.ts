import { constants, writeFileSync } from 'node:fs';

/** The kubelet mounts this file, and shows its content in the pod's status. Elsewhere it must not be created. */
export function writeTerminationLog(line: string): void {
  try {
    writeFileSync('/dev/termination-log', `${line}\n`, { flag: constants.O_WRONLY | constants.O_TRUNC } as object);
  } catch {
    // Not in a pod.
  }
}
