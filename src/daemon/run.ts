import type { Log } from '../text/log.ts';
import { messageOf } from '../text/printable.ts';
import { LazyMetrics } from './lazy-metrics.ts';
import { createLog } from '../text/stderr-log.ts';
import type { GivenSettings } from '../settings/catalogue.ts';
import { readSettings } from '../settings/settings.ts';
import { VERSION } from '../version.ts';
import { openCluster } from './cluster/open.ts';
import { ImexFiles } from './imex/files.ts';
import { Supervisor } from './supervisor.ts';

/** Runs until a signal ends it. Whatever can be wrong with the settings is found before anything is written. */
export async function run(given: GivenSettings): Promise<never> {
  const ending = new Promise<string>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGQUIT']) process.on(signal, resolve);
  });
  const settings = readSettings(given);
  const log = createLog(settings.log);
  const metrics = new LazyMetrics();
  const files = new ImexFiles(settings, log);
  const context = { settings, config: files.config, log, measure: metrics.measure };
  const { members } = settings;
  const role =
    members.kind === 'cluster'
      ? await openCluster(members, context)
      : (await import('./plain-host/open.ts')).openPlainHost(members, context);
  const supervisor = new Supervisor({ settings, files, role, metrics, log });

  log.info('Starting', `compute-domain-daemon ${VERSION} on ${role.node}`, { clique: role.domain?.clique });
  for (const key of files.config.addedKeys) {
    log.warn(
      'UnknownIMEXSetting',
      `IMEX_SET or IMEX_CONFIG_OVERRIDES has ${key}, which the config that it is laid over lacks: check the spelling`,
    );
  }
  process.on('SIGCHLD', () => supervisor.loop.noticeStop());
  process.on('SIGHUP', () => role.reload());
  process.on('SIGUSR2', () => log.info('Status', "this node's view", { status: supervisor.view }));
  process.on('SIGUSR1', () =>
    log.warn('SignalIgnored', 'SIGUSR1 is for nvidia-imex, which gets it when a peer is new'),
  );
  await supervisor.start();
  outliveOwnFaults(log);

  log.info('Signalled', `shutting down on ${await ending}`);
  await supervisor.shutDown();
  process.exit(0);
}

/** If the supervisor ended, the container would, and IMEX with it. The next turn starts from the facts again. */
function outliveOwnFaults(log: Log): void {
  process.on('uncaughtException', (error) => {
    log.error('InternalError', `a fault in the supervisor, which goes on: ${messageOf(error)}`, {
      stack: error?.stack,
    });
  });
}
