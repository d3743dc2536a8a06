import { KIB, parseJsonOrUndefined } from '../../text/limits.ts';
import type { PodFacts } from './pod.ts';

export const SUSPICION_ANNOTATION = 'compute-domain-daemon/suspicion';

const SUSPICION_LIMITS = { maxLength: 2 * KIB, maxDepth: 4 };

/** What a daemon writes on the pod of a member whose ports are silent. Whoever has a sign of life removes it. */
export interface Suspicion {
  id: string;
  /** The node that raised it. */
  by: string;
  /** The pod's Ready condition at the time. It is compared as text: once the pod has been Ready, the suspicion is void. */
  unreadySince: string;
  /** It has stood for `DEAD_MEMBER_TIMEOUT`. */
  dead: boolean;
  /** The UID of the pod whose daemon has reserved the removal of the dead member's entry. */
  replacement?: string | undefined;
}

type Suspect = Pick<PodFacts, 'annotations' | 'ready' | 'readySince'>;

/** Anyone who may patch pods can write the annotation, so one of the wrong shape is none. */
export function parseSuspicion(text: string | undefined): Suspicion | undefined {
  if (text === undefined) return undefined;
  const value = parseJsonOrUndefined(text, SUSPICION_LIMITS) as
    Partial<Record<keyof Suspicion, unknown>> | null | undefined;
  const { id, by, unreadySince, dead, replacement } = value ?? {};
  if (typeof id !== 'string' || typeof by !== 'string' || typeof unreadySince !== 'string') return undefined;
  return {
    id,
    by,
    unreadySince,
    dead: dead === true,
    replacement: typeof replacement === 'string' ? replacement : undefined,
  };
}

/** The suspicion that stands against the pod. */
export function suspicionOf({ annotations, ready, readySince }: Suspect): Suspicion | undefined {
  const suspicion = ready ? undefined : parseSuspicion(annotations[SUSPICION_ANNOTATION]);
  return suspicion?.unreadySince === (readySince ?? '') ? suspicion : undefined;
}

export function isDeclaredDead(pod: Suspect): boolean {
  return suspicionOf(pod)?.dead ?? false;
}

/** A change to a pod's suspicion. `pod` is the copy from which it was planned. */
export type SuspicionWrite =
  | { kind: 'refute'; pod: PodFacts; suspicion?: undefined }
  /** `confirm` changes nothing, and `reserve` names the replacement that will remove a dead member's entry. */
  | { kind: 'suspect' | 'confirm' | 'declare' | 'reserve'; pod: PodFacts; suspicion: Suspicion };

/** A refutation always applies. The others apply only to the suspicion that they were planned from, or to none. */
export function suspicionPatch({ kind, pod, suspicion }: SuspicionWrite): {
  patchType: 'merge' | 'json';
  body: object;
} {
  const { uid, version, annotations } = pod;
  const text = suspicion ? JSON.stringify(suspicion) : null;
  if (kind === 'refute' || kind === 'suspect') {
    // An annotation's absence cannot be tested, so the pod's version is.
    const resourceVersion = kind === 'suspect' ? String(version) : undefined;
    const metadata = { uid, resourceVersion, annotations: { [SUSPICION_ANNOTATION]: text } };
    return { patchType: 'merge', body: { metadata } };
  }
  const path = `/metadata/annotations/${SUSPICION_ANNOTATION.replace('/', '~1')}`;
  const body = [
    { op: 'test', path: '/metadata/uid', value: uid },
    { op: 'test', path, value: annotations[SUSPICION_ANNOTATION] },
    ...(kind === 'confirm' ? [] : [{ op: 'replace', path, value: text }]),
  ];
  return { patchType: 'json', body };
}
