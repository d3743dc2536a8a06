import type { Socket } from 'node:net';
import { recordLink, steering } from './control.ts';
import { dial, mayDial, receive, send } from './wire.ts';

/** The two reports of how IMEX retries a lost peer. The last step repeats. */
const RETRY_MS = [500, 1000, 2000, 3000];
const SLOW_RETRY_MS = [15_000, 31_000, 62_000, 125_000];
/** How long a link that a SIGUSR1 has restarted stays down. The real time is not known. */
const REDIAL_MS = 100;
const CONNECT_DEADLINE_MS = 3000;
/** The kernel then probes an idle connection, and ends it after some ten seconds of silence. */
const KEEP_ALIVE_MS = 1000;

/** What each end of a connection says of itself: first, and again if it changes. */
export interface Greeting {
  index: number;
  address: string;
  names: string[];
  version: string;
}

export interface LinkContext {
  port: number;
  /** How long a lost peer counts as recovering. Negative: for ever. */
  graceMs: number;
  greeting(): Greeting;
  changed(): void;
}

export function mismatch(own: Greeting, other: Greeting): string | undefined {
  if (own.version !== other.version) return 'VERSION_MISMATCH';
  // The real spelling of this state, and of DISCONNECTED, has not been seen.
  return own.names.join() === other.names.join() ? undefined : 'MAP_MISMATCH';
}

export function isCut(address: string): boolean {
  const { isolated, cut = [] } = steering();
  return isolated || cut.includes(address);
}

/** The connection to the peer of one index. It is whole when each end has dialled the other, and they agree. */
export class Link {
  state = 'NEVER_CONNECTED';
  address: string | null = null;
  readonly #index: number;
  readonly #context: LinkContext;
  readonly #incoming = new Set<Socket>();
  #outgoing: Socket | undefined;
  /** The answer on the outgoing connection, while that is open. */
  #answer: Greeting | undefined;
  #wasConnected = false;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;
  #grace: NodeJS.Timeout | undefined;

  constructor(index: number, context: LinkContext) {
    this.#index = index;
    this.#context = context;
  }

  /** Hangs up and dials anew, even if that address is answering already. */
  aimAt(address: string | null): void {
    const wasAnswering = address === this.address && this.#answer !== undefined;
    this.#hangUp();
    if (address !== this.address && this.state.endsWith('MISMATCH')) this.#enter(this.#stateWhenDown());
    this.address = address;
    this.#failures = 0;
    if (wasAnswering) this.#retry = setTimeout(() => this.#dial(), steering().redialMs ?? REDIAL_MS);
    else this.#dial();
  }

  accept(socket: Socket): void {
    if (!this.#incoming.has(socket)) {
      this.#incoming.add(socket.setKeepAlive(true, KEEP_ALIVE_MS));
      socket.once('close', () => {
        this.#incoming.delete(socket);
        this.#judge();
      });
    }
    this.#judge();
  }

  followSteering(): void {
    if (this.address && isCut(this.address)) this.#outgoing?.destroy();
    else if (this.#outgoing) send(this.#outgoing, this.#context.greeting());
    this.#judge();
  }

  #dial(): void {
    if (!mayDial(this.address)) return;
    if (isCut(this.address)) return this.#retryLater();
    const socket = (this.#outgoing = dial(this.address, this.#context.port, CONNECT_DEADLINE_MS));
    socket.once('connect', () => socket.setTimeout(0).setKeepAlive(true, KEEP_ALIVE_MS));
    send(socket, this.#context.greeting());
    receive<Greeting>(socket, (answer) => {
      // The address has passed to another member.
      if (answer.index !== this.#index && !mismatch(this.#context.greeting(), answer)) return void socket.destroy();
      this.#answer = answer;
      this.#failures = 0;
      this.#judge();
    });
    socket.once('close', () => {
      if (socket !== this.#outgoing) return;
      this.#hangUp();
      this.#retryLater();
    });
  }

  #hangUp(): void {
    clearTimeout(this.#retry);
    this.#outgoing?.destroy();
    this.#outgoing = this.#answer = undefined;
    this.#judge();
  }

  #retryLater(): void {
    const steps = steering().slowRetries ? SLOW_RETRY_MS : RETRY_MS;
    this.#retry = setTimeout(() => this.#dial(), steps[this.#failures++] ?? steps.at(-1));
  }

  /** A mismatch stands until the peer answers otherwise. */
  #judge(): void {
    if (this.#answer) {
      const agreed = this.#incoming.size > 0 ? 'CONNECTED' : this.#stateWhenDown();
      this.#enter(mismatch(this.#context.greeting(), this.#answer) ?? agreed);
    } else if (this.state === 'CONNECTED') this.#enter('RECOVERING');
  }

  #stateWhenDown(): string {
    if (this.state === 'DISCONNECTED') return this.state;
    return this.#wasConnected ? 'RECOVERING' : 'NEVER_CONNECTED';
  }

  #enter(state: string): void {
    if (state === this.state) return;
    this.state = state;
    this.#wasConnected ||= state === 'CONNECTED';
    clearTimeout(this.#grace);
    const { graceMs } = this.#context;
    if (state === 'RECOVERING' && graceMs >= 0) this.#grace = setTimeout(() => this.#enter('DISCONNECTED'), graceMs);
    recordLink(this.#index, state);
    this.#context.changed();
  }
}
