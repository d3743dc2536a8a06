import type { PodFacts } from './pod.ts';
import { SUSPICION_ANNOTATION, type Suspicion } from './suspicion.ts';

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
