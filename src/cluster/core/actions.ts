// What goes into a `Membership`, and what comes out.
import type { NodeView } from '../../supervisor/core/node-view.ts';
import type { OptionalWrite } from '../optional-write.ts';
import type { ClusterState } from './entry-state.ts';
import type { Notice } from './fault-log.ts';
import type { ListWrite } from './list-write.ts';
import type { PodFacts } from './pod.ts';
import type { Probe, ProbeResult } from './port-evidence.ts';
import type { SuspicionWrite } from './suspicion.ts';
import type { Outcome, Pacing } from './writer.ts';

/** Null removes an annotation. */
export type Annotations = Record<string, string | null>;

/** A request to the API server. */
export type Request = Pacing &
  (
    | { kind: 'write-list'; write: ListWrite }
    | { kind: 'write-suspicion'; write: SuspicionWrite }
    /** Gives the own pod its clique label. The answer has the pod. */
    | { kind: 'label-pod' }
    /** The answer has the pod. `vouchesFor` is the start of the IMEX whose connections the write publishes. */
    | { kind: 'annotate-pod'; annotations: Annotations; vouchesFor: string | undefined }
    /** Asks for the own pod, in case the watch has stalled. The answer has the pod. */
    | { kind: 'read-own-pod' }
    /** The answer has the domain's pods that have no clique label yet. */
    | { kind: 'list-unlabelled-pods' }
    /** The answer says whether the ComputeDomain's annotation switches the gate off. */
    | { kind: 'read-gate-switch' }
    | { kind: 'optional'; write: OptionalWrite }
  );

export interface Answer {
  outcome: Outcome;
  pods?: readonly PodFacts[];
  gateIsOff?: boolean;
}

export type MembershipEvent =
  /** Begins a turn. */
  | { kind: 'cluster-seen'; cluster: ClusterState }
  /** Ends a turn, with the view that has followed from its placement. Only this event starts requests and probes. */
  | { kind: 'node-seen'; view: NodeView; optional: readonly OptionalWrite[] }
  | ({ kind: 'request-ended'; request: Request } & Answer)
  | { kind: 'probe-ended'; probe: Probe; result: ProbeResult }
  | { kind: 'leave' };

export type Action =
  /** Answered by `request-ended`. */
  | { kind: 'request'; request: Request }
  /** Answered by `probe-ended`. */
  | { kind: 'probe'; probe: Probe }
  /** The watch may have stalled, so its objects are to be listed again. */
  | { kind: 'relist'; watch: 'list' | 'pods' }
  /** Something has happened among the members that belongs in the log and in an Event. */
  | { kind: 'notify'; notice: Notice };
