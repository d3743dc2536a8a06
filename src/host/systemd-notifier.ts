import { execFile } from 'node:child_process';
import type { NodeView } from '../supervisor/core/node-view.ts';
import { Troubles, type Log } from '../text/log.ts';
import { printable, shortened, counted } from '../text/printable.ts';

const SEND_DEADLINE_MS = 6000;
/** So that two pings in a row can be lost. */
const PINGS_PER_PERIOD = 4;
const LONGEST_STATUS = 500;

type Phase = 'READY' | 'RELOADING' | 'STOPPING';

/**
 * Speaks systemd's notify protocol. Node cannot send a Unix datagram, so `systemd-notify` does, one
 * message at a time. Only the loop's turns lead to a ping, so a loop that is stuck sets off the watchdog. That ends
 * IMEX too, so it is switched off where there is a keeper, which replaces a stuck supervisor alone.
 */
export class SystemdNotifier {
  readonly #troubles: Troubles;
  readonly #pingGapMs: number;
  readonly #withEachPhase: string[];
  /** Changes of phase that systemd has not been told of, oldest first. */
  readonly #untold: Phase[] = [];
  #phase: Phase | undefined;
  #status = '';
  #toldStatus = '';
  #pingDue = false;
  #pingedAt = -Infinity;
  #sending: Promise<void> | undefined;

  constructor({ WATCHDOG_USEC, WATCHDOG_PID, SUPERVISOR_KEEPER_PID }: NodeJS.ProcessEnv, log: Log) {
    const watched =
      Number(WATCHDOG_USEC) > 0 && (!WATCHDOG_PID || [`${process.pid}`, SUPERVISOR_KEEPER_PID].includes(WATCHDOG_PID));
    this.#withEachPhase = watched && SUPERVISOR_KEEPER_PID ? ['WATCHDOG_USEC=0'] : [];
    this.#troubles = new Troubles(log, 'NotifyFailed');
    this.#pingGapMs = watched ? Number(WATCHDOG_USEC) / 1000 / PINGS_PER_PERIOD : NaN;
  }

  update({ ready, reason, message, index, peers, peersFile }: NodeView, isReloading: boolean, now: number): void {
    const place = index === null ? null : `index ${index}, ${counted(peers.length, 'peer')}`;
    const lag = peersFile?.lag;
    const parts = [`${ready ? 'Ready' : 'NotReady'} ${reason}: ${message}`, place, lag === message ? null : lag];
    this.#status = shortened(printable(parts.filter(Boolean).join('; ')), LONGEST_STATUS);
    this.#pingDue = now - this.#pingedAt >= this.#pingGapMs;
    if (reason === 'ShuttingDown') this.#enter('STOPPING');
    else if (this.#phase !== 'RELOADING' || !isReloading) this.#enter('READY');
    void this.#flush();
  }

  noteReload(): void {
    if (this.#phase === 'READY' && this.#untold.length < 2) this.#enter('RELOADING');
  }

  finish(): Promise<void> {
    this.#enter('STOPPING');
    return this.#flush();
  }

  #enter(phase: Phase): void {
    if (this.#phase !== phase && this.#phase !== 'STOPPING') this.#untold.push((this.#phase = phase));
  }

  #flush(): Promise<void> {
    if (this.#untold.length === 0 && !this.#pingDue && this.#status === this.#toldStatus) {
      return this.#sending ?? Promise.resolve();
    }
    // What could not be sent is tried again at the next turn.
    return (this.#sending ??= this.#sendNext().then((sent) => {
      this.#sending = undefined;
      return sent ? this.#flush() : undefined;
    }));
  }

  async #sendNext(): Promise<boolean> {
    const [phase] = this.#untold;
    const [status, ping] = [this.#status, this.#pingDue];
    const failure = await send([
      ...(phase ? [`${phase}=1`, ...this.#withEachPhase] : []),
      `STATUS=${status}`,
      ...(ping ? ['WATCHDOG=1'] : []),
    ]);
    this.#troubles.set([failure]);
    if (failure) return false;
    if (phase) this.#untold.shift();
    if (ping) [this.#pingDue, this.#pingedAt] = [false, performance.now()];
    this.#toldStatus = status;
    return true;
  }
}

/** Resolves to what went wrong, if anything did. */
function send(fields: string[]): Promise<string | undefined> {
  const failure = (why: string): string => `systemd-notify failed (${why}): systemd hears nothing until it works`;
  return new Promise<string | undefined>((resolve) => {
    execFile('systemd-notify', fields, { timeout: SEND_DEADLINE_MS, killSignal: 'SIGKILL' }, (error, _, stderr) => {
      const why = error?.code === 'ENOENT' ? 'it is not on PATH' : stderr.trim() || `${error?.code ?? 'no answer'}`;
      resolve(error ? failure(why) : undefined);
    });
  }).catch((error: NodeJS.ErrnoException) => failure(`${error.code}`));
}
