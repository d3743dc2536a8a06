import { join } from 'node:path';

/** Everything that the supervisor keeps in RUNTIME_DIR. */
export function runtimeFiles(runtimeDir: string): Record<'state' | 'pid' | 'socket' | 'record' | 'output', string> {
  const within = (name: string): string => join(runtimeDir, name);
  return {
    state: within('state'),
    pid: within('supervisor'),
    socket: within('socket'),
    record: within('imex.json'),
    output: within('imex.log'),
  };
}
