import { entriesOf, type Entry } from './entry.ts';
import type { PodFacts } from './pod.ts';
import { REPLACED_ANNOTATION, REPORT_ANNOTATION } from './pod-report.ts';
import { suspicionOf } from './suspicion.ts';
import type { Annotations } from './actions.ts';
import type { EntryState, Facts } from './entry-state.ts';

const FOUND_UNREADY_ANNOTATION = 'compute-domain-daemon/found-unready';

/**
 * Whom this daemon stands in for. One that waits for a slot replaces any dead member. One that has a slot replaces a
 * single member, of those that were unready already when its pod came. If any daemon removed dead entries, a domain
 * with a node missing would look whole.
 */
export class Replacement {
  /** The members that were unready when this pod came, by `unreadyKey`. No two machines' clocks are compared. */
  #found: string[] | undefined;
  #replaced: string | undefined;
  /** The pod had no report when this daemon first saw it. Our own report can be written before the pods are read. */
  #isFirstDaemon: boolean | undefined;

  observe({ list, cliquePods, ownPod }: Facts): void {
    if (ownPod) this.#isFirstDaemon ??= ownPod.annotations[REPORT_ANNOTATION] === undefined;
    if (!cliquePods || !ownPod || list.kind === 'unknown') return;
    const { annotations, uid } = ownPod;
    const isListed = ({ node }: PodFacts): boolean => entriesOf(list).some((entry) => entry.node === node);
    const unready = cliquePods.filter((pod) => !pod.ready);
    this.#found ??= this.#isFirstDaemon
      ? foundAtStart(ownPod, unready.filter(isListed), entriesOf(list))
      : (annotations[FOUND_UNREADY_ANNOTATION]?.split(',') ?? []);
    this.#found = this.#found.filter((key) => unready.some((pod) => unreadyKey(pod) === key));
    // The reservation says who has replaced a member, whatever the answer to the removal was.
    this.#replaced ??=
      annotations[REPLACED_ANNOTATION] ??
      unready.find((pod) => suspicionOf(pod)?.replacement === uid && !isListed(pod))?.node;
  }

  replaces(pod: PodFacts, { kind }: EntryState): boolean {
    if (kind !== 'listed') return kind === 'full';
    return (this.#replaced ?? pod.node) === pod.node && (this.#found?.includes(unreadyKey(pod)) ?? false);
  }

  /** What a later daemon in this pod must know. The unready members are written once. */
  annotations(ownPod: PodFacts | undefined): Annotations {
    const isDue = this.#isFirstDaemon && ownPod?.annotations[FOUND_UNREADY_ANNOTATION] === undefined;
    return {
      ...(isDue && this.#found?.length && { [FOUND_UNREADY_ANNOTATION]: this.#found.join() }),
      ...(this.#replaced && { [REPLACED_ANNOTATION]: this.#replaced }),
    };
  }
}

function foundAtStart(ownPod: PodFacts, unready: readonly PodFacts[], entries: readonly Entry[]): string[] {
  const { createdAt, node, addresses } = ownPod;
  // One that takes over its node's entry adds no node to the domain.
  const succeeds = entries.some((entry) => entry.node === node && !addresses.includes(entry.address));
  return succeeds ? [] : unready.filter((pod) => pod.createdAt < createdAt).map(unreadyKey);
}

/** Names one period in which one pod is unready. */
function unreadyKey({ uid, readySince }: PodFacts): string {
  return `${uid}@${readySince ?? ''}`;
}
