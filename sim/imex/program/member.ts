import type { Socket } from 'node:net';
import type { View } from '../records.ts';
import type { Config } from './config.ts';
import { followSteering, steering } from './control.ts';
import { isCut, Link, mismatch, type Greeting, type LinkContext } from './link.ts';
import { Recovery } from './recovery.ts';
import { resolve } from './view.ts';
import { receive, send } from './wire.ts';

/** Without a signal it finds a new address only this long after the last one, so that a lost signal shows. */
const UNPROMPTED_LOOK_UP_MS = 15_000;

/** What a node says of itself to `-N`. The connections are by index. */
export interface Row {
  status: string;
  version: string;
  connections: string[];
}

/** This IMEX as a member of its domain: its links to the others, and the state that follows from them. */
export class Member {
  readonly index: number;
  readonly names: string[];
  readonly address: string;
  readonly #version: string;
  readonly #links = new Map<number, Link>();
  /** The peers that have dialled it, with their addresses. */
  readonly #callers = new Map<Socket, string>();
  readonly #recovery: Recovery;
  #lookUp: NodeJS.Timeout | undefined;

  constructor({ index, names, addresses }: View, config: Config, version: string) {
    this.index = index;
    this.names = names;
    this.address = addresses[index] ?? '';
    this.#version = version;
    this.#recovery = new Recovery(names, config);
    const context: LinkContext = {
      port: Number(config.SERVER_PORT),
      graceMs: Number(config.IMEX_NODE_DISCONNECTED_GRACE_TIME) * 1000,
      greeting: () => this.#greeting(),
      changed: () => this.#noteConnected(),
    };
    for (const peer of names.keys()) if (peer !== index) this.#links.set(peer, new Link(peer, context));

    followSteering(() => {
      for (const [socket, address] of this.#callers) {
        if (isCut(address)) socket.destroy();
        else send(socket, this.#greeting());
      }
      for (const link of this.#links.values()) link.followSteering();
      this.#noteConnected();
    });
  }

  dialPeers(addresses: View['addresses']): void {
    for (const [index, link] of this.#links) link.aimAt(addresses[index] ?? null);
    clearInterval(this.#lookUp);
    this.#lookUp = setInterval(() => this.#lookUpLostPeers(), UNPROMPTED_LOOK_UP_MS);
  }

  /** Like the real one, it takes whoever has the same nodes file for a member of its own domain. */
  servePeer(socket: Socket): void {
    socket.on('error', () => socket.destroy()).on('close', () => this.#callers.delete(socket));
    receive<Greeting>(socket, (caller) => {
      if (isCut(caller.address)) return void socket.destroy();
      const own = this.#greeting();
      if (!this.#callers.has(socket)) send(socket, own);
      this.#callers.set(socket, caller.address);
      if (mismatch(own, { ...caller, version: own.version })) return;
      this.#links.get(caller.index)?.accept(socket);
    });
  }

  addressOf(index: number): string | null {
    return this.#links.get(index)?.address ?? null;
  }

  state(): string {
    return steering().state ?? (this.#recovery.waiting ? 'WAITING_FOR_RECOVERY' : 'READY');
  }

  row(): Row {
    const steered = steering().connections;
    const connections = this.names.map((_, index) => steered?.[index] ?? this.#links.get(index)?.state ?? 'CONNECTED');
    return { status: this.state(), version: this.#greeting().version, connections };
  }

  shutDown(): void {
    this.#recovery.discard();
  }

  #greeting(): Greeting {
    const { index, address, names } = this;
    return { index, address, names, version: steering().version ?? this.#version };
  }

  #noteConnected(): void {
    this.#recovery.note([...this.#links].flatMap(([index, { state }]) => (state === 'CONNECTED' ? [index] : [])));
  }

  #lookUpLostPeers(): void {
    let addresses: View['addresses'];
    try {
      addresses = resolve(this.names);
    } catch {
      // Tests make the hosts file unreadable, and a failed look-up ends no real program.
      return;
    }
    for (const [index, link] of this.#links) {
      const address = addresses[index];
      if (address && address !== link.address && link.state !== 'CONNECTED') link.aimAt(address);
    }
  }
}
