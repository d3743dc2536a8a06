import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeView } from '../supervisor/core/node-view.ts';
import { adopted, recordOf, remembered } from '../supervisor/core/record.ts';
import { INITIAL, type Supervision } from '../supervisor/core/supervision.ts';
import { Metrics } from '../supervisor/metrics.ts';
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
import type { ImexConfig } from '../imex/core/config.ts';
import { driverConfig } from '../imex/template.ts';
import { findKeeper, SWAP, type Keeper } from '../supervisor/keeper.ts';
import { Loop } from '../supervisor/loop.ts';
import { hostConfig } from '../host/imex-config.ts';
import { keepsNamesPrivate, openPlainHost } from '../host/open.ts';
import { RecordFile } from '../supervisor/record-file.ts';
import { serveSocket, socketRoutes } from '../supervisor/socket.ts';
import { StateFile } from '../supervisor/state-file.ts';
import { inherit, type Orphan } from '../supervisor/succession.ts';
import { Viewer } from '../supervisor/view.ts';

/** A supervisor at work. */
interface Started {
  loop: Loop;
  /** Leaves the list and ends IMEX side by side, and then removes all that a successor would find. */
  shutDown(): Promise<void>;
  /** Ends our queries, and leaves IMEX and the files to the next supervisor. */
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
  // Without a listener, a SIGHUP during the start would end the process.
  process.on('SIGHUP', () => {});
  const settings = readSettings(given);
  const log = createLog(settings.log);
  const { loop, shutDown, makeWay } = await start(settings, keeper, log);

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
  for (const sentence of settings.ignored) log.warn('SettingIgnored', sentence);
  const inheritance = await inherit(settings, keeper?.id, log);
  const { record, imex } = inheritance;
  const metrics = new Metrics(record?.counts);
  const { measure } = metrics;
  const filesOptions = {
    configDir,
    runtimeDir,
    hostsFile: settings.hostsFile,
    makeConfig: () => makeConfig(settings, log),
    keepsNamesPrivate: () => members.kind === 'plain-host' && keepsNamesPrivate(members, settings, log),
  };
  const files = new ImexFiles(filesOptions, log, imex && { pid: imex.id.pid, config: imex.config });
  const state = imex ? stateBeside(imex, files) : INITIAL;
  const context = {
    settings,
    config: files.config,
    log,
    measure,
    adopted: state.layout,
    runningIndex: imex?.index,
    runningNodes: imex?.nodes,
    wasHeld: imex?.child !== undefined && record?.view.reason === 'WaitingForMesh',
  };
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
  const recordFile = new RecordFile(runtimeDir);
  const saveRecord = (current: Supervision, view: NodeView, now: number): void => {
    const child = recordOf(current, now);
    recordFile.save({
      keeper: keeper?.id,
      configPath: files.configPath,
      imex: actions.imex && child && { id: actions.imex, config: files.config.text, child },
      outputOffset: actions.output.offset,
      counts: metrics.counts,
      view: remembered(view),
    });
  };
  await actions.watchCertificates();

  const fixed = { node, domain, configDir, hostsFile: files.hostsPath, supervisorRestarts };
  const viewer = new Viewer({ fixed, remembered: record?.view, actions, metrics, log });
  const stateFile = new StateFile(runtimeDir, log);
  const probeError = (): string | undefined => (stateFile.error && !socket.isOpen() ? stateFile.error : undefined);
  const loop = new Loop({ rules: settings, state, source, actions, viewer, stateFile, probeError, saveRecord, keeper });
  const reply = routes(loop, metrics, http?.metricsPath);
  const socket = serveSocket(runtimeDir, socketRoutes(loop, reply), log);
  if (http) serveHttp(http, reply, log);
  process.on('SIGHUP', () => source.reload());
  // SIGCHLD tells of an IMEX that has been stopped or continued, but most come from a query.
  process.on('SIGCHLD', () => actions.runStateHasChanged() && loop.wake());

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

/** A record that has other addresses than IMEX finds is out of date, as after a full disk, and is left aside. */
function stateBeside({ id, child }: Orphan, files: ImexFiles): Supervision {
  const isCurrent = child && files.addressesKnownTo(id.pid, child.layout).size === (child.layout.hosts?.length ?? 0);
  return adopted(isCurrent ? child : undefined, id.pid, performance.now());
}

/** An exception need not end the supervisor, because the next turn starts from the facts again. */
function outliveOwnFaults(log: Log): void {
  process.on('uncaughtException', (error) => {
    log.error('InternalError', `a fault in the supervisor, which goes on: ${messageOf(error)}`, {
      stack: error?.stack,
    });
  });
}

function makeConfig(settings: Settings, log: Log): ImexConfig {
  const { members, configDir, imexSet } = settings;
  if (members.kind === 'plain-host') return hostConfig(members, settings, log);
  const runsImex = members.domain.clique !== '' || members.nodeLocalImex;
  return driverConfig({ configDir, address: runsImex ? members.pod.address : undefined, overrides: imexSet });
}
