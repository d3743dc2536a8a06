// A simulated nvidia-imex: `nvidia-imex -c FILE [--nogpu]`. docs/simulated-imex.md lists the behaviour that it copies.
import { createServer, type Socket } from 'node:net';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { STEERING_SIGNAL } from '../records.ts';
import { readConfig, type Config } from './config.ts';
import { fail, record, steering } from './control.ts';
import { Member } from './member.ts';
import { printAsSteered } from './output.ts';
import { serveQuery } from './queries.ts';
import { firstView, reloadedView } from './view.ts';

const SIGNAL_WINDOW_MS = 5000;
const VERSION = '580.95.05';

function dieOfEarlySignal(): void {
  record({ event: 'killed-early' });
  // Without a listener, the signal has its default effect again.
  process.removeAllListeners('SIGUSR1');
  process.kill(process.pid, 'SIGUSR1');
}

function shutDown(signal: string, member: Member | undefined): void {
  if (signal === 'SIGTERM' && steering().ignoreSigterm) return record({ event: 'ignored', signal });
  record({ event: 'shutdown', signal });
  member?.shutDown();
  process.exit(0);
}

function listen(host: string | undefined, port: number, serve: (socket: Socket) => void): Promise<void> {
  return new Promise((resolve) => {
    createServer(serve)
      .on('error', (error: NodeJS.ErrnoException) =>
        fail(`${error.code === 'EADDRINUSE' ? 'NV_ERR_IN_USE: ' : ''}${error.message}`),
      )
      .listen(port, host, resolve);
  });
}

async function startUp(): Promise<void> {
  const remaining = (): number => (steering().startupMs ?? 200) - process.uptime() * 1000;
  while (remaining() > 0) await delay(Math.min(remaining(), 200));
  // Two turns of the event loop, in which a signal that has come by now reaches its listener.
  await nextTurn();
  await nextTurn();
  // A SIGUSR1 that comes before Node has run this file opens the debugger instead of reaching a listener.
  if (process.getBuiltinModule('node:inspector').url()) dieOfEarlySignal();
}

async function serveQueries(member: Member, config: Config): Promise<void> {
  const given = config.IMEX_CMD_BIND_INTERFACE_IP ?? '';
  // Where simulated nodes share a host, a node's own address stands for all of its interfaces.
  const host = ['', '0.0.0.0', '::'].includes(given) ? process.env.SIM_IMEX_ADDRESS || given || undefined : given;
  const isLoopback = ['127.0.0.1', '::1'].includes(given) && given !== member.address;
  const service = { port: Number(config.IMEX_CMD_PORT), reachesOut: !isLoopback };
  await listen(host, service.port, (socket) => serveQuery(socket, member, service));
}

async function main(): Promise<void> {
  let member: Member | undefined;
  process.on('SIGUSR1', dieOfEarlySignal);
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGQUIT']) process.on(signal, () => shutDown(signal, member));
  process.on('SIGHUP', (signal) => record({ event: 'dump', signal }));
  process.on(STEERING_SIGNAL, steering);
  record({ event: 'start' });

  const noGpu = process.argv.includes('--nogpu');
  const [flag, file] = process.argv.slice(2).filter((word) => word !== '--nogpu');
  if (flag !== '-c' || !file) fail('usage: nvidia-imex -c FILE [--nogpu]');
  printAsSteered();
  if (steering().crashAtStart) fail('told to crash at start');
  const config = readConfig(file);
  if (config.DAEMONIZE !== '0') fail('DAEMONIZE is not 0, so the real IMEX would leave its supervisor here');
  let view = firstView(config);
  await startUp();
  const self = (member = new Member(view, config, noGpu ? 'NO_GPU' : VERSION));

  let handledAt = -Infinity;
  process.on('SIGUSR1', () => {
    if (performance.now() - handledAt < SIGNAL_WINDOW_MS) return record({ event: 'dropped' });
    handledAt = performance.now();
    view = reloadedView(view, config);
    record({ event: 'reload', ...view });
    self.dialPeers(view.addresses);
  });
  process.off('SIGUSR1', dieOfEarlySignal);

  await listen(self.address, Number(config.SERVER_PORT), (socket) => self.servePeer(socket));
  if (config.IMEX_CMD_ENABLED === '1' && config.IMEX_CMD_PORT) await serveQueries(self, config);
  record({ event: 'serving', ...view });
  self.dialPeers(view.addresses);
}

main().catch((error: Error) => fail(error.message));
