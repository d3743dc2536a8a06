import { cutOneWay, distort } from '../cluster/distortions.ts';
import type { Domain } from '../cluster/domain.ts';
import { PODS } from '../cluster/objects.ts';
import type { Pod } from '../cluster/pod.ts';
import { startProxy, type FaultProxy } from '../proxy/proxy.ts';
import type { Dice } from './dice.ts';

const LARGEST_SKEW_MS = 900_000;

export interface Member {
  pod: Pod;
  proxy: FaultProxy;
  /** Supervisors that were killed or frozen on purpose since the container started. */
  supervisorsEnded: number;
}

/** The daemons of a chaos run, each with a keeper, a proxy and a wrong clock, and what has been done to them. */
export class Fleet {
  readonly domain: Domain;
  /** How many members there are between rounds. */
  readonly size: number;
  /** Those that should be running, oldest first. */
  members: Member[] = [];
  readonly everyone: Member[] = [];
  /** Pods whose nodes have lost power. They never come back, and their objects stay. */
  readonly dead: Pod[] = [];
  /** IMEX processes that may end: they or their containers were killed. */
  readonly doomed = new Set<number>();
  /** Addresses whose entries a fault of this round has itself taken out of the list. */
  readonly unlisted = new Set<string>();
  /** Addresses of the members that a fault of this round has disabled. */
  readonly disabled = new Set<string>();
  readonly #dice: Dice;
  #nodes = 0;

  constructor(domain: Domain, size: number, dice: Dice) {
    this.domain = domain;
    this.size = size;
    this.#dice = dice;
  }

  /** On a new node, unless one is named. */
  async add(nodeName = `node-${++this.#nodes}`, beforeStart?: (pod: Pod) => unknown): Promise<Member> {
    const clockAheadMs = this.#dice.between(-LARGEST_SKEW_MS, LARGEST_SKEW_MS);
    const proxy = await startProxy(this.domain.plane);
    const pod = await this.domain.addPod(nodeName, { server: proxy.url, keeper: true, start: false });
    distort(pod, { clockAheadMs });
    beforeStart?.(pod);
    pod.start();
    const member = { pod, proxy, supervisorsEnded: 0 };
    this.members.push(member);
    this.everyone.push(member);
    return member;
  }

  /** Adds members until the clique is full and one more waits. */
  overfill(unreachable?: Pod): Promise<Member[]> {
    return Promise.all(
      Array.from({ length: this.domain.maxNodes - this.size + 1 }, () =>
        this.add(undefined, (pod) => unreachable && cutOneWay(pod, unreachable)),
      ),
    );
  }

  /** Call before ending a member's IMEX. */
  doom({ pod }: Member): void {
    for (const pid of pod.imex.pids()) this.doomed.add(pid);
  }

  retire(member: Member): void {
    this.doom(member);
    this.disabled.add(member.pod.address);
    this.members = this.members.filter((other) => other !== member);
  }

  /** Not `pod.delete()`, which would wait out the very time that is to be measured. */
  async dismiss(member: Member): Promise<void> {
    this.retire(member);
    await this.domain.plane.request('DELETE', `${PODS}/${member.pod.name}`);
  }

  async powerOff(member: Member): Promise<void> {
    this.retire(member);
    this.dead.push(member.pod);
    await member.pod.powerOff();
  }
}
