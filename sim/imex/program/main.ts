// A simulated nvidia-imex: `nvidia-imex -c FILE [--nogpu]`. test/imex has the facts that it follows.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { STEERING_SIGNAL } from '../records.ts';
import { readConfig, type Config } from './config.ts';
import { fail, followSteering, record, steering } from './control.ts';
import { askDomain, readDomainQuery } from './domain.ts';
import { Member } from './member.ts';
import { printAsSteered, printStartWarnings } from './output.ts';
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

function serverFor(serve: (socket: Socket) => void): Server {
  return createServer({ noDelay: true }, serve).on('error', (error: NodeJS.ErrnoException) =>
    fail(`${error.code === 'EADDRINUSE' ? 'NV_ERR_IN_USE: ' : ''}${error.message}`),
  );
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
  const server = serverFor((socket) => serveQuery(socket, member));
  await once(server.listen(Number(config.IMEX_CMD_PORT), host), 'listening');
}

/** While it is isolated it gives up its port, so that the test can make that port drop packets. */
async function servePeers(member: Member, port: number): Promise<void> {
  const server = serverFor((socket) => member.servePeer(socket));
  let wasIsolated = steering().isolated ?? false;
  if (!wasIsolated) await once(server.listen(port, member.address), 'listening');
  followSteering(({ isolated = false }) => {
    if (isolated === wasIsolated) return;
    wasIsolated = isolated;
    if (isolated) server.close();
    else server.listen(port, member.address);
    record({ event: isolated ? 'isolated' : 'rejoined' });
  });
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
  const config = readConfig(file);
  printStartWarnings(config);
  printAsSteered();
  if (steering().crashAtStart) fail('told to crash at start');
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

  await servePeers(self, Number(config.SERVER_PORT));
  if (config.IMEX_CMD_ENABLED === '1' && config.IMEX_CMD_PORT) await serveQueries(self, config);
  record({ event: 'serving', ...view });
  self.dialPeers(view.addresses);
}

/** The simulated nvidia-imex-ctl runs this for `-N` when its node has no IMEX to ask. */
async function askDomainAlone(words: string[]): Promise<void> {
  writeFileSync(1, `${await askDomain(readDomainQuery(words))}\n`);
  process.exit(0);
}

if (process.argv[2] === 'ask-domain') void askDomainAlone(process.argv.slice(3));
else main().catch((error: Error) => fail(error.message));
