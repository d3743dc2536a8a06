import { setTimeout as sleep } from 'node:timers/promises';
import { certificatePaths } from '../core/model/imex-config.ts';
import { Tally } from '../core/model/measurement.ts';
import { recordOf } from '../core/supervision/record.ts';
import { SHUTDOWN_DEADLINE_MS } from '../core/timing.ts';
import type { GivenSettings } from '../settings/catalogue.ts';
import { readSettings } from '../settings/settings.ts';
import type { Log } from '../text/log.ts';
import { messageOf } from '../text/printable.ts';
import { createLog } from '../text/stderr-log.ts';
import { VERSION } from '../version.ts';
import { Actions } from './actions.ts';
import { openCluster } from './cluster/open.ts';
import { routes, serveHttp } from './http.ts';
import { watchCertificates } from './imex/certificates.ts';
import { ImexFiles } from './imex/files.ts';
import { imexFilePaths } from './imex/programs.ts';
import { findKeeper, SWAP } from './keeper.ts';
import { Loop } from './loop.ts';
import { openPlainHost } from './plain-host/open.ts';
import { serveSocket } from './socket.ts';
import { StateFile } from './state-file.ts';
import { inherit, RecordFile, refuseSecondSupervisor } from './succession.ts';
import { Viewer } from './view.ts';

/** Runs until a signal ends it. Whatever can be wrong with the settings is found before anything is written. */
export async function run(given: GivenSettings): Promise<never> {
  const ending = new Promise<string>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGQUIT']) process.on(signal, resolve);
  });
  // Until the source is there, it has nothing to read again.
  process.on('SIGHUP', () => {});
  const swapping = new Promise<string>((resolve) => process.on(SWAP.signal, resolve));
  const settings = readSettings(given);
  const { members, runtimeDir, configDir, http } = settings;
  const log = createLog(settings.log);
  const keeper = findKeeper();
  await refuseSecondSupervisor(runtimeDir);
  const { configPath } = imexFilePaths(configDir);
  const { record, imex, state } = inherit(runtimeDir, configPath, log);
  const tally = new Tally(record?.counts);
  const { measure } = tally;
  const files = new ImexFiles(settings, log, imex && { pid: imex.id.pid, config: imex.config });
  const context = { settings, config: files.config, log, measure, adopted: state.layout };
  const source = members.kind === 'cluster' ? await openCluster(members, context) : openPlainHost(members, context);
  const { node, domain } = source;

  const recordFile = new RecordFile(runtimeDir);
  log.info('Starting', `compute-domain-daemon ${VERSION} on ${node}`, { clique: domain?.clique });
  const supervisorRestarts = keeper?.restarts ?? (record ? record.view.supervisorRestarts + 1 : 0);
  if (keeper?.lastEnd)
    log.warn('SupervisorRestarted', `the last supervisor ${keeper.lastEnd}`, { restarts: supervisorRestarts });
  if (record?.imex && record.imex.id.pid !== imex?.id.pid) {
    measure({ kind: 'restart', reason: 'exited' });
    log.warn('IMEXExited', 'nvidia-imex ended while no supervisor ran');
  }
  for (const key of files.config.addedKeys) {
    log.warn(
      'UnknownIMEXSetting',
      `IMEX_SET or IMEX_CONFIG_OVERRIDES has ${key}, which the config that it is laid over lacks: check the spelling`,
    );
  }
  // Until there is a loop, no IMEX is spawned.
  let onCertificates = (): void => {};
  const certificates = certificatePaths(files.config, process.env);
  if (certificates.length > 0) await watchCertificates(certificates, log, () => onCertificates());

  const actions = new Actions({ files, runtimeDir, outputOffset: record?.outputOffset ?? 0, log, measure });
  const adoptedEnded = imex && actions.adopt(imex.id, () => process.nextTick(() => loop.wake()));
  const stateFile = new StateFile(runtimeDir);
  const fixed = { node, domain, configDir, hostsFile: files.hostsPath, supervisorRestarts };
  const loop: Loop = new Loop({
    rules: settings,
    state,
    source,
    actions,
    viewer: new Viewer({ fixed, remembered: record?.view, lastSignal: () => actions.lastSignal, tally, log }),
    stateFile,
    probeError: () => (stateFile.error && !socket.isOpen() ? stateFile.error : undefined),
    saveRecord(current, view, now) {
      const child = recordOf(current, now);
      const { reason, since, secondsToReady, history, lastSignal } = view;
      recordFile.save({
        keeper: keeper?.id,
        configPath,
        imex: actions.imex && child && { id: actions.imex, config: files.config.text, child },
        outputOffset: actions.output.offset,
        counts: tally.of('signal-sent', 'signal-skipped', 'restart', 'dead-member'),
        view: { reason, since, secondsToReady, history, lastSignal, child: view.child, supervisorRestarts },
      });
    },
    heartbeat: (now) => keeper?.heartbeat(now),
  });
  void adoptedEnded?.then((event) => loop.take(event));
  onCertificates = () => loop.take({ kind: 'certificates-changed' });
  // They may have been rotated while no supervisor ran.
  if (imex && certificates.length > 0) onCertificates();
  const reply = routes(loop, tally, http?.metricsPath);
  const socket = serveSocket(runtimeDir, reply, log);
  if (http) serveHttp(http, reply, log);

  // SIGCHLD also tells of a stop.
  process.on('SIGCHLD', () => loop.wake());
  process.on('SIGHUP', () => source.reload());
  process.on('SIGUSR2', () => log.info('Status', "this node's view", { status: loop.view }));
  process.on('SIGUSR1', () =>
    log.warn('SignalIgnored', 'SIGUSR1 is for nvidia-imex, which gets it when a peer is new'),
  );
  outliveOwnFaults(log);

  const signal = keeper?.stopping ? 'SIGTERM' : await Promise.race([ending, ...(keeper ? [swapping] : [])]);
  if (signal === SWAP.signal) {
    log.info('SupervisorSwapping', 'making way for the installed version; nvidia-imex runs on');
    await log.flush();
    void actions.close();
    process.exit(SWAP.exitCode);
  }
  log.info('Signalled', `shutting down on ${signal}`);
  const imexGone = loop.endChild().then(() => actions.close());
  await Promise.race([Promise.allSettled([source.leave(), imexGone]), sleep(SHUTDOWN_DEADLINE_MS)]);
  source.cleanUp?.();
  await log.flush();
  socket.close();
  stateFile.remove();
  recordFile.remove();
  process.exit(0);
}

/** The next turn starts from the facts again. */
function outliveOwnFaults(log: Log): void {
  process.on('uncaughtException', (error) => {
    log.error('InternalError', `a fault in the supervisor, which goes on: ${messageOf(error)}`, {
      stack: error?.stack,
    });
  });
}
