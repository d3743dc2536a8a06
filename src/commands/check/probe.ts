// The probes' result when the launcher could not give it from the state file.
import type { NodeView } from '../../supervisor/core/node-view.ts';
import { describeGivenUp } from '../../supervisor/core/connections.ts';
import { CHECK_QUERY_DEADLINE_MS } from '../../timing.ts';
import { ImexQueries } from '../../imex/queries.ts';
import { isAlive } from '../../imex/proc.ts';
import { askSupervisor } from '../../supervisor/socket.ts';
import { readRecord } from '../../supervisor/succession.ts';
import { failed, stateCheck, type CheckResult } from './state.ts';

export function isNoSupervisor({ why }: CheckResult): boolean {
  return why.startsWith('NoSupervisor:');
}

export function viewCheck({ serving, reason, message, peers }: NodeView, imexPeers: boolean): CheckResult {
  const givenUp = serving && imexPeers ? describeGivenUp(peers) : undefined;
  return givenUp ? failed(givenUp) : { passed: serving, why: `${reason}: ${message}` };
}

/** A failing liveness probe ends IMEX, so neither a disk nor a supervisor that will be replaced fails it. */
export async function probe(runtimeDir: string, imexPeers = false): Promise<CheckResult> {
  const state = stateCheck(runtimeDir, imexPeers);
  if (!isNoSupervisor(state)) return state;
  const view = await askSupervisor(runtimeDir).catch(() => undefined);
  if (view) return viewCheck(view, imexPeers);
  const ready = await keptImexIsReady(runtimeDir).catch(() => false);
  return ready
    ? { passed: true, why: 'NoSupervisor: the keeper is replacing the supervisor, and nvidia-imex answers READY' }
    : state;
}

async function keptImexIsReady(runtimeDir: string): Promise<boolean> {
  const { keeper, imex, configPath = '' } = readRecord(runtimeDir) ?? {};
  if (!keeper || !imex || imex.child.foreign || !isAlive(keeper) || !isAlive(imex.id)) return false;
  const result = await new ImexQueries(configPath).state(CHECK_QUERY_DEADLINE_MS);
  return result.kind === 'answer' && result.state === 'READY';
}
