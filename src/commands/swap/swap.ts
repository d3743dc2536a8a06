import { setTimeout as sleep } from 'node:timers/promises';
import { keeperAbove, SWAP } from '../../supervisor/keeper.ts';
import { isAlive, type ProcessId } from '../../imex/proc.ts';
import { askSupervisor } from '../../supervisor/socket.ts';
import { readRecord } from '../../supervisor/record-file.ts';
import { runningSupervisor } from '../../supervisor/succession.ts';
import type { GivenSettings } from '../../settings/catalogue.ts';
import { SettingsReader } from '../../settings/reader.ts';
import { messageOf, printable, quoted } from '../../text/printable.ts';

/** Long enough for the keeper to replace a supervisor that is frozen. */
const DEADLINE_MS = 60_000;
const POLL_GAP_MS = 100;

export async function swapSupervisor(given: GivenSettings): Promise<void> {
  const runtimeDir = new SettingsReader(given).text('runtimeDir');
  const old = runningSupervisor(runtimeDir);
  const keeper = (old && keeperAbove(old.pid)) ?? readRecord(runtimeDir)?.keeper;
  if (!keeper || !isAlive(keeper)) {
    throw new Error(
      old
        ? `the supervisor (pid ${old.pid}) has no keeper to start the next one: set KEEP_SUPERVISOR=true, and restart it when no job runs`
        : `no supervisor runs in ${quoted(runtimeDir)}: start the service, or set RUNTIME_DIR`,
    );
  }
  // A keeper that waits to try again stops waiting on SIGHUP.
  if (old) signal(old, SWAP.signal);
  else signal(keeper, 'SIGHUP');

  for (const deadline = performance.now() + DEADLINE_MS; performance.now() < deadline; await sleep(POLL_GAP_MS)) {
    const next = runningSupervisor(runtimeDir);
    const view = next && next.pid !== old?.pid && (await askSupervisor(runtimeDir).catch(() => undefined));
    if (!view) continue;
    const imex = view.child ? `nvidia-imex (pid ${view.child.pid}) runs on` : 'no nvidia-imex runs';
    return console.log(printable(`Version ${view.version} supervises (pid ${next.pid}); ${imex}`));
  }
  throw new Error(
    `no new supervisor answers after ${DEADLINE_MS / 1000} s, and its log says why; nvidia-imex is left alone`,
  );
}

function signal({ pid }: ProcessId, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    throw new Error(`pid ${pid} cannot be signalled (${messageOf(error)}): run this as the service's user`, {
      cause: error,
    });
  }
}
