import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Tally } from '../supervisor/core/measurement.ts';
import { SHUTDOWN_DEADLINE_MS } from '../timing.ts';
import type { GivenSettings } from '../settings/catalogue.ts';
import { readSettings, type Settings } from '../settings/settings.ts';
import type { Log } from '../text/log.ts';
import { messageOf } from '../text/printable.ts';
import { createLog, type StderrLog } from '../text/stderr-log.ts';
import { VERSION } from '../version.ts';
import { Actions } from '../supervisor/actions.ts';
import { openCluster } from '../cluster/open.ts';
import { keepHeapSmall } from '../supervisor/heap.ts';
import { routes, serveHttp } from '../supervisor/http.ts';
import { ImexFiles } from '../imex/files.ts';
import { obstacleToPrivateHosts } from '../imex/private-hosts.ts';
import { makeConfig } from '../imex/template.ts';
import { imexFilePaths } from '../imex/programs.ts';
import { findKeeper, SWAP, type Keeper } from '../supervisor/keeper.ts';
import { Loop } from '../supervisor/loop.ts';
import { openPlainHost } from '../host/open.ts';
import { RecordFile } from '../supervisor/record-file.ts';
import { serveSocket, socketRoutes } from '../supervisor/socket.ts';
import { StateFile } from '../supervisor/state-file.ts';
import { inherit, refuseSecondSupervisor } from '../supervisor/succession.ts';
import { Viewer } from '../supervisor/view.ts';

/** SIGCHLD tells of a stopped IMEX, but most come from a query, whose answer is about to cause a turn anyway. */
const SIGCHLD_REST_MS = 20;

/** A supervisor at work. */
interface Started {
  loop: Loop;
  /** Leaves the list and ends IMEX side by side, and then removes all that a successor would find. */
  shutDown(): Promise<void>;
  /** Ends only its own queries. */
  makeWay(): void;
}

/** Runs until a signal ends it. Whatever can be wrong with the settings is found before anything is written. */
export async function run(given: GivenSettings): Promise<never> {
  const keeper = findKeeper();
  const ending = new Promise<string>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGQUIT', ...(keeper ? [SWAP.signal] : [])])
      process.on(signal, resolve);
    if (keeper?.stopping) resolve('SIGTERM');
  });
  // Until the source is there, it has nothing to read again.
  process.on('SIGHUP', () => {});
  const settings = readSettings(given);
  const log = createLog(settings.log);
  const { loop, shutDown, makeWay } = await start(settings, keeper, log);

  process.on('SIGCHLD', () => loop.wake(SIGCHLD_REST_MS));
  process.on('SIGUSR2', () => log.info('Status', "this node's view", { status: loop.view }));
  process.on('SIGUSR1', () =>
    log.warn('SignalIgnored', 'SIGUSR1 is for nvidia-imex, which gets it when a peer is new'),
  );
  outliveOwnFaults(log);
  keepHeapSmall();

  const signal = await ending;
  if (signal === SWAP.signal) {
    log.info('SupervisorSwapping', 'making way for the installed version; nvidia-imex runs on');
    await log.flush();
    makeWay();
    process.exit(SWAP.exitCode);
  }
  log.info('Signalled', `shutting down on ${signal}`);
  await shutDown();
  process.exit(0);
}

async function start(settings: Settings, keeper: Keeper | undefined, log: StderrLog): Promise<Started> {
  const { members, runtimeDir, configDir, http } = settings;
  await refuseSecondSupervisor(runtimeDir);
  const inheritance = inherit(runtimeDir, imexFilePaths(configDir).configPath, log);
  const { record, imex, state } = inheritance;
  const tally = new Tally(record?.counts);
  const { measure } = tally;
  const filesOptions = {
    configDir,
    runtimeDir,
    hostsFile: settings.hostsFile,
    makeConfig: () => makeConfig(settings, log),
    keepsNamesPrivate: () => canKeepNamesPrivate(settings, log),
  };
  const files = new ImexFiles(filesOptions, log, imex && { pid: imex.id.pid, config: imex.config });
  const context = { settings, config: files.config, log, measure, adopted: state.layout };
  const source = members.kind === 'cluster' ? await openCluster(members, context) : openPlainHost(members, context);
  const { node, domain } = source;

  const supervisorRestarts = keeper?.restarts ?? (record ? record.view.supervisorRestarts + 1 : 0);
  log.info('Starting', `compute-domain-daemon ${VERSION} on ${node}`, { clique: domain?.clique });
  if (keeper?.lastEnd) {
    log.warn('SupervisorRestarted', `the last supervisor ${keeper.lastEnd}`, { restarts: supervisorRestarts });
  }
  for (const key of files.config.addedKeys) {
    log.warn(
      'UnknownIMEXSetting',
      `IMEX_SET or IMEX_CONFIG_OVERRIDES has ${key}, which the config that it is laid over lacks: check the spelling`,
    );
  }
  const actions = new Actions({ files, runtimeDir, inheritance, log, measure });
  const recordFile = new RecordFile({ runtimeDir, keeper: keeper?.id, files, actions, tally });
  await actions.watchCertificates();

  const fixed = { node, domain, configDir, hostsFile: files.hostsPath, supervisorRestarts };
  const viewer = new Viewer({ fixed, remembered: record?.view, actions, tally, log });
  const stateFile = new StateFile(runtimeDir, log);
  const probeError = (): string | undefined => (stateFile.error && !socket.isOpen() ? stateFile.error : undefined);
  const loop = new Loop({ rules: settings, state, source, actions, viewer, stateFile, probeError, recordFile, keeper });
  const reply = routes(loop, tally, http?.metricsPath);
  const socket = serveSocket(runtimeDir, socketRoutes(loop, reply), log);
  if (http) serveHttp(http, reply, log);
  process.on('SIGHUP', () => source.reload());

  return {
    loop,
    makeWay: () => void actions.close(),
    async shutDown() {
      const imexGone = loop.endChild().then(() => actions.close());
      await Promise.race([Promise.allSettled([source.leave(), imexGone]), sleep(SHUTDOWN_DEADLINE_MS)]);
      source.cleanUp?.();
      await log.flush();
      socket.close();
      stateFile.remove();
      recordFile.remove();
    },
  };
}

/** The next turn starts from the facts again. */
function outliveOwnFaults(log: Log): void {
  process.on('uncaughtException', (error) => {
    log.error('InternalError', `a fault in the supervisor, which goes on: ${messageOf(error)}`, {
      stack: error?.stack,
    });
  });
}

function canKeepNamesPrivate({ members, hostsFile }: Settings, log: Log): boolean {
  if (members.kind !== 'plain-host' || members.isListed || members.sharesHostsFile || hasOwnContainer()) return false;
  const obstacle = obstacleToPrivateHosts();
  if (obstacle) {
    log.warn(
      'SlotNamesShared',
      `IMEX cannot have a hosts file of its own (${obstacle}), so the slots' names go to ${hostsFile}, where they can change other programs' reverse look-ups: run as root with RestrictNamespaces=mnt, or set PEER_NAMES=listed`,
    );
  }
  return !obstacle;
}

/** A container's hosts file serves nobody else. */
function hasOwnContainer(): boolean {
  try {
    return readFileSync('/proc/1/cmdline', 'utf8').includes('compute-domain-daemon');
  } catch {
    return false;
  }
}
