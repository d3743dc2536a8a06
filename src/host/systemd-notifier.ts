import type { NodeView } from '../supervisor/core/node-view.ts';
import { Troubles, type Log } from '../text/log.ts';
import { counted, printable, shortened } from '../text/printable.ts';
import { runProgram } from './programs.ts';

const SEND_DEADLINE_MS = 6000;
const LONGEST_STATUS = 500;

type Phase = 'READY' | 'RELOADING' | 'STOPPING';

/** Speaks systemd's notify protocol. Node cannot send a Unix datagram, so `systemd-notify` sends each message. */
export class SystemdNotifier {
  readonly #troubles: Troubles;
  /** Changes of phase that systemd has not been told of, oldest first. */
  readonly #untold: Phase[] = [];
  #phase: Phase | undefined;
  #status = '';
  #toldStatus = '';
  #sending: Promise<void> | undefined;

  constructor(log: Log) {
    this.#troubles = new Troubles(log, 'NotifyFailed');
  }

  update({ ready, reason, message, index, peers, peersFile }: NodeView, isReloading: boolean): void {
    const place = index === null ? null : `index ${index}, ${counted(peers.length, 'peer')}`;
    const lag = peersFile?.lag;
    const parts = [`${ready ? 'Ready' : 'NotReady'} ${reason}: ${message}`, place, lag === message ? null : lag];
    this.#status = shortened(printable(parts.filter(Boolean).join('; ')), LONGEST_STATUS);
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
    if (this.#untold.length === 0 && this.#status === this.#toldStatus) {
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
    const status = this.#status;
    // systemd's watchdog would end IMEX with the supervisor, so one that a site's drop-in sets is switched off.
    const fields = [...(phase ? [`${phase}=1`, 'WATCHDOG_USEC=0'] : []), `STATUS=${status}`];
    const { failure } = await runProgram('systemd-notify', fields, SEND_DEADLINE_MS);
    this.#troubles.set([failure && `systemd-notify failed (${failure}): systemd hears nothing until it works`]);
    if (failure) return false;
    if (phase) this.#untold.shift();
    this.#toldStatus = status;
    return true;
  }
}
