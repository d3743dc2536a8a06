import { connect } from 'node:net';
import type { PortState } from '../cluster/core/port-evidence.ts';

const SILENT = ['EHOSTUNREACH', 'ENETUNREACH', 'EHOSTDOWN', 'ETIMEDOUT'];

/** Connects and hangs up. An error of our own machine's, such as too many open files, gives `unknown`. */
export function probePort(host: string, port: number, deadlineMs: number): Promise<PortState> {
  return new Promise((resolve) => {
    const socket = connect({ host, port });
    const settle = (state: PortState): void => {
      clearTimeout(deadline);
      socket.destroy();
      resolve(state);
    };
    // Through an immediate, so that after a freeze of our own an outcome that is already waiting is read first.
    const deadline = setTimeout(() => setImmediate(settle, 'silent' as const), deadlineMs);
    socket.on('connect', () => settle('accepted'));
    socket.on('error', ({ code = '' }: NodeJS.ErrnoException) => {
      if (code === 'ECONNREFUSED' || code === 'ECONNRESET') settle('refused');
      else settle(SILENT.includes(code) ? 'silent' : 'unknown');
    });
  });
}
