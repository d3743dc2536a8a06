import { entriesOf } from '../model/entry.ts';
import type { PodFacts } from '../model/pod.ts';
import { REPLACED_ANNOTATION, REPORT_ANNOTATION } from '../model/pod-report.ts';
import { suspicionOf } from '../model/suspicion.ts';
import type { Annotations } from './own-pod.ts';
import type { Situation, Standing } from './standing.ts';

const FOUND_UNREADY_ANNOTATION = 'compute-domain-daemon/found-unready';

/**
 * Whom this daemon stands in for. One that waits for a slot replaces any dead member. One that has a slot replaces a
 * single member, of those that were unready already when its pod came. If any daemon removed dead entries, a domain
 * with a node missing would look whole.
 */
export class Replacement {
  /** Those spells of unreadiness. They are noted as they were seen, because no two machines' clocks are compared. */
  #found: string[] | undefined;
  #replaced: string | undefined;

  observe({ list, cliquePods, ownPod }: Situation): void {
    if (!cliquePods || !ownPod || list.kind === 'unknown') return;
    const { annotations, createdAt, uid } = ownPod;
    const isListed = ({ node }: PodFacts): boolean => entriesOf(list).some((entry) => entry.node === node);
    const unready = cliquePods.filter((pod) => !pod.ready);
    // A pod with a report has had a daemon before this one.
    this.#found ??=
      annotations[REPORT_ANNOTATION] === undefined
        ? unready.filter((pod) => pod.createdAt < createdAt && isListed(pod)).map(spellOf)
        : (annotations[FOUND_UNREADY_ANNOTATION]?.split(',') ?? []);
    this.#found = this.#found.filter((spell) => unready.some((pod) => spellOf(pod) === spell));
    // The reservation says who has replaced a member, whatever the answer to the removal was.
    this.#replaced ??=
      annotations[REPLACED_ANNOTATION] ??
      unready.find((pod) => suspicionOf(pod)?.replacement === uid && !isListed(pod))?.node;
  }

  replaces(pod: PodFacts, { kind }: Standing): boolean {
    if (kind !== 'listed') return kind === 'full';
    return (this.#replaced ?? pod.node) === pod.node && (this.#found?.includes(spellOf(pod)) ?? false);
  }

  /** For a later daemon in this pod. The spells go out with the first report, and are never written again. */
  annotations(ownPod: PodFacts | undefined): Annotations {
    const isFirst = ownPod?.annotations[REPORT_ANNOTATION] === undefined;
    return {
      ...(isFirst && this.#found?.length && { [FOUND_UNREADY_ANNOTATION]: this.#found.join() }),
      ...(this.#replaced && { [REPLACED_ANNOTATION]: this.#replaced }),
    };
  }
}

function spellOf({ uid, readySince }: PodFacts): string {
  return `${uid}@${readySince ?? ''}`;
}
