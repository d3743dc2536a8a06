import { join } from 'node:path';

/** Everything that the supervisor keeps in RUNTIME_DIR. */
export function runtimeFiles(runtimeDir: string): Record<'state' | 'pid' | 'socket', string> {
  return { state: join(runtimeDir, 'state'), pid: join(runtimeDir, 'supervisor'), socket: join(runtimeDir, 'socket') };
}
