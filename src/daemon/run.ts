import { setTimeout as sleep } from 'node:timers/promises';
import { certificatePaths } from '../core/model/imex-config.ts';
import { Tally } from '../core/model/measurement.ts';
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
import { endLeftoverImex } from './imex/leftover.ts';
import { Loop } from './loop.ts';
import { claimRuntimeDir } from './pid-file.ts';
import { openPlainHost } from './plain-host/open.ts';
import { serveSocket } from './socket.ts';
import { StateFile } from './state-file.ts';
import { Viewer } from './view.ts';

/** Runs until a signal ends it. Whatever can be wrong with the settings is found before anything is written. */
export async function run(given: GivenSettings): Promise<never> {
  const ending = new Promise<string>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGQUIT']) process.on(signal, resolve);
  });
  const settings = readSettings(given);
  const { members, runtimeDir, configDir, http } = settings;
  const log = createLog(settings.log);
  const tally = new Tally();
  const files = new ImexFiles(settings, log);
  const context = { settings, config: files.config, log, measure: tally.measure };
  const source = members.kind === 'cluster' ? await openCluster(members, context) : openPlainHost(members, context);
  const { node, domain } = source;

  const claim = claimRuntimeDir(runtimeDir);
  log.info('Starting', `compute-domain-daemon ${VERSION} on ${node}`, { clique: domain?.clique });
  for (const key of files.config.addedKeys) {
    log.warn(
      'UnknownIMEXSetting',
      `IMEX_SET or IMEX_CONFIG_OVERRIDES has ${key}, which the config that it is laid over lacks: check the spelling`,
    );
  }
  // Until there is a loop there is no IMEX, which will read the files when it starts.
  let onCertificates = (): void => {};
  const certificates = certificatePaths(files.config, process.env);
  if (certificates.length > 0) await watchCertificates(certificates, log, () => onCertificates());

  const leftoversGone = claim.unclean ? endLeftoverImex(files.configPath, log) : Promise.resolve();
  const actions = new Actions({ files, leftoversGone, log, measure: tally.measure });
  const stateFile = new StateFile(runtimeDir);
  const viewer = new Viewer({ fixed: { node, domain, configDir }, lastSignal: () => actions.lastSignal, log });
  const loop = new Loop({ rules: settings, source, actions, stateFile, viewer });
  onCertificates = () => loop.take({ kind: 'certificates-changed' });
  const reply = routes(loop, tally, http?.metricsPath);
  const closeSocket = serveSocket(runtimeDir, reply, log);
  if (http) serveHttp(http, reply, log);

  // SIGCHLD also tells of a stop.
  process.on('SIGCHLD', () => loop.wake());
  process.on('SIGHUP', () => source.reload());
  process.on('SIGUSR2', () => log.info('Status', "this node's view", { status: loop.view }));
  process.on('SIGUSR1', () =>
    log.warn('SignalIgnored', 'SIGUSR1 is for nvidia-imex, which gets it when a peer is new'),
  );
  outliveOwnFaults(log);

  log.info('Signalled', `shutting down on ${await ending}`);
  const imexGone = loop.endChild().then(() => actions.close());
  await Promise.race([Promise.allSettled([source.leave(), imexGone, leftoversGone]), sleep(SHUTDOWN_DEADLINE_MS)]);
  source.cleanUp?.();
  closeSocket();
  stateFile.remove();
  claim.release();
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
