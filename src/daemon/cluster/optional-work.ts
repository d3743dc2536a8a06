import { setTimeout as sleep } from 'node:timers/promises';
import { apiBackoff } from '../../core/timing.ts';
import { asApiError, type ApiError, type KubeClient } from '../../kube/client.ts';
import type { Pod } from '../../kube/objects.ts';
import { Troubles, type Log } from '../../text/log.ts';
import type { QuietGate } from './quiet-gate.ts';

const REFUSED_PAUSE_MS = 600_000;
const FAILED_PAUSE_MS = 2000;
const LAST_HOLD_MS = 8000;
const LAST_STEP_MS = 4000;

export interface OptionalContext {
  client: KubeClient;
  gate: QuietGate;
  pod: () => Pod | undefined;
  log: Log;
  /** Default: ten minutes. */
  refusedPauseMs?: number;
}

export interface OptionalTask {
  /** Of the log line that tells of a refusal. */
  reason: string;
  /** What a refusal means for the operator. */
  loss: string;
  isDue(): boolean;
  /** Makes the next request. Resolves to the time that must pass before another. */
  step(signal: AbortSignal): Promise<number>;
}

/** Whether asking again soon would get the same answer. */
export function isRefusal({ code }: ApiError): boolean {
  return code >= 400 && code < 500 && ![401, 408, 409, 410, 429].includes(code);
}

/** Runs requests that the stock role does not allow: one at a time, behind the gate, and rarely once refused. */
export class OptionalWork {
  /** The last request was refused. */
  refused = false;
  readonly #context: OptionalContext;
  readonly #task: OptionalTask;
  readonly #troubles: Troubles;
  readonly #stop = new AbortController();
  #worker: Promise<void> | undefined;

  constructor(context: OptionalContext, task: OptionalTask) {
    this.#context = context;
    this.#task = task;
    this.#troubles = new Troubles(context.log, task.reason);
  }

  /** Spread out, so that the daemons of a domain do not ask again together. */
  get rarePauseMs(): number {
    return (this.#context.refusedPauseMs ?? REFUSED_PAUSE_MS) * (1 + Math.random() / 2);
  }

  wake(): void {
    if (this.#worker || this.#stop.signal.aborted || !this.#task.isDue()) return;
    this.#worker = this.#work().finally(() => (this.#worker = undefined));
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#worker;
  }

  /** One attempt at shutdown, which waits for the gate and the server only as long as a shutdown can. */
  async last(step: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
    await this.#context.gate.pass(AbortSignal.timeout(LAST_HOLD_MS));
    await step(AbortSignal.timeout(LAST_STEP_MS)).catch((thrown: unknown) => this.#warn(asApiError(thrown)));
  }

  async #work(): Promise<void> {
    const { gate, log } = this.#context;
    const { signal } = this.#stop;
    for (let failures = 0; !signal.aborted && this.#task.isDue();) {
      await gate.pass(signal);
      if (signal.aborted || !this.#task.isDue()) return;
      let pause: number;
      try {
        pause = await this.#task.step(signal);
        failures = 0;
        this.refused = false;
      } catch (thrown) {
        const error = asApiError(thrown);
        failures += 1;
        this.refused = isRefusal(error);
        // The member list's watch tells of an outage.
        if (this.refused) this.#warn(error);
        else log.debug(this.#task.reason, error.message);
        pause = this.refused
          ? this.rarePauseMs
          : FAILED_PAUSE_MS + apiBackoff(failures, Math.random(), error.retryAfterMs);
      }
      await sleep(pause, undefined, { signal }).catch(() => {});
    }
  }

  #warn({ code, message }: ApiError): void {
    // Kubernetes 1.36 answers 422 to a writer that lacks the verbs on this subresource.
    const lacksRole = code === 403 || message.includes('resourceclaims/driver');
    const cause = lacksRole ? 'that needs the optional role (deploy/optional-role), and all else works' : message;
    if (lacksRole) this.#context.log.debug(this.#task.reason, message);
    this.#troubles.set([`${this.#task.loss}: ${cause}`]);
  }
}
