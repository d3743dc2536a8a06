import { answerOf, type Running, type StopCause } from './child.ts';
import type { Health, Reason } from './health.ts';
import type { Hold } from './node-view.ts';
import type { Supervision } from './supervision.ts';

const STARTING_STATES = ['INITIALIZING', 'STARTING_AUTH_SERVER', 'INIT_GPU'];
const FOREIGN = "another process listens on IMEX's command port, probably the host's own nvidia-imex: stop that one";

export const STOP_CAUSES: Readonly<Record<StopCause, string>> = {
  identity: 'its place in the nodes file has changed',
  unresponsive: 'it gave no answer for IMEX_UNRESPONSIVE_TIMEOUT',
  'no-slot': 'this node no longer has a slot',
  shutdown: 'the supervisor is shutting down',
};

/** `probeError` says why `check` cannot learn this node's health, if it cannot. */
export function healthOf(state: Supervision, probeError?: string, hold?: Hold): Health {
  const [reason, message] = explain(state, probeError);
  if (hold && reason === 'IMEXReady') {
    return { reason: 'WaitingForMesh', message: hold.message, ready: false, imexReady: true, serving: true };
  }
  const ready = reason === 'IMEXReady' || reason === 'NoClique';
  return {
    reason,
    message,
    ready,
    imexReady: ready,
    serving: ready || (answerOf(state.child)?.state === 'READY' && !state.shuttingDown),
  };
}

function explain(state: Supervision, probeError: string | undefined): [Reason, string] {
  const { placement, child, layout, files, lastExit } = state;
  if (state.shuttingDown) return ['ShuttingDown', STOP_CAUSES.shutdown];
  // A lack of descriptors or memory is no fault of the files. If it lasts, the queries fail and say so.
  const excused = files.shortage && child.phase === 'running';
  const unwritable = (layout && !excused && files.error) || probeError;
  if (unwritable) return ['FilesUnwritable', unwritable];
  if (!layout && placement.kind !== 'placed') return [placement.reason, placement.message];

  const foreign = state.foreign ? `; ${FOREIGN}` : '';
  switch (child.phase) {
    case 'absent':
    case 'preparing':
    case 'prepared':
      if (!lastExit) return ['IMEXStarting', `nvidia-imex has not answered yet${foreign}`];
      return ['IMEXExited', `nvidia-imex ${lastExit}; it will be started again${foreign}`];
    case 'terminating':
      return ['IMEXStarting', `nvidia-imex is being restarted because ${STOP_CAUSES[child.cause]}`];
    case 'running':
      return explainRunning(child, `${lastExit ? `; the last one ${lastExit}` : ''}${foreign}`);
  }
}

function explainRunning({ contact, pid, stage }: Running, history: string): [Reason, string] {
  switch (contact.kind) {
    case 'starting':
      return ['IMEXStarting', `nvidia-imex has not answered yet${history}`];
    case 'stopped':
    case 'resumed':
      return ['IMEXStopped', `nvidia-imex (pid ${pid}) was stopped by a signal; SIGCONT lets it go on`];
    case 'silent':
      return ['IMEXUnresponsive', `nvidia-imex (pid ${pid}) runs, but the query failed: ${contact.detail}`];
    case 'long-unasked':
      return ['IMEXUnresponsive', `nvidia-imex (pid ${pid}) runs, but cannot be asked: ${contact.detail}`];
    case 'adopted':
    case 'answered':
    case 'doubted':
    case 'unasked': {
      if (!contact.answer) return ['IMEXStarting', 'nvidia-imex was taken over, and has not answered yet'];
      const { state } = contact.answer;
      const said =
        contact.kind === 'unasked'
          ? `last answered ${state}, and cannot be asked now: ${contact.detail}`
          : `answers ${state}`;
      if (state === 'READY') return ['IMEXReady', `nvidia-imex ${said}`];
      const starting = stage !== 'ready' && STARTING_STATES.includes(state);
      return [starting ? 'IMEXStarting' : 'IMEXNotReady', `nvidia-imex ${said}`];
    }
  }
}
