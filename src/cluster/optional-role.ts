// Events and the claim's status need more than the stock role allows.
import type { ApiError } from '../kube/client.ts';
import { Troubles, type Log } from '../text/log.ts';
import { isRefusal } from './background-writer.ts';

export const OPTIONAL_REFUSED_PAUSE_MS = 600_000;

/** Returns what to do with such a request's error. `loss` is what a refusal means for the operator. */
export function explainRefusals(log: Log, reason: string, loss: string): (error: ApiError) => void {
  const troubles = new Troubles(log, reason);
  return (error) => {
    const { code, message } = error;
    // Kubernetes 1.36 answers 422 to a writer that lacks the verbs on this subresource.
    const lacksRole = code === 403 || message.includes('resourceclaims/driver');
    const cause = lacksRole ? 'that needs the optional role (deploy/optional-role), and all else works' : message;
    // The member list's watch tells of an outage.
    if (lacksRole || !isRefusal(error)) log.debug(reason, message);
    if (isRefusal(error)) troubles.set([`${loss}: ${cause}`]);
  };
}
