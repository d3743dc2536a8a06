import { connect } from 'node:net';

export type PortState = 'accepted' | 'refused' | 'silent' | 'unknown';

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
    socket.on('connect', () => {
      // A socket that has drawn the very port that it dials, on this machine, connects to itself.
      const isItself = socket.localPort === port && socket.localAddress === socket.remoteAddress;
      // A plain close would keep the local port, which may be one of IMEX's, in TIME_WAIT for a minute.
      socket.resetAndDestroy();
      settle(isItself ? 'refused' : 'accepted');
    });
    socket.on('error', ({ code = '' }: NodeJS.ErrnoException) => {
      if (code === 'ECONNREFUSED' || code === 'ECONNRESET') settle('refused');
      else settle(SILENT.includes(code) ? 'silent' : 'unknown');
    });
  });
}
