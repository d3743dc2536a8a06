import { EventQueue, type Notice, type Series } from './core/events.ts';
import type { PodFacts } from './core/pod.ts';
import { asApiError, type ApiError, type KubeClient } from '../kube/client.ts';
import { resourcePath } from '../kube/objects.ts';
import type { Log } from '../text/log.ts';
import { printable, shortened } from '../text/printable.ts';
import { isRefusal, type BackgroundWrite } from './background-writer.ts';
import { explainRefusals, OPTIONAL_REFUSED_PAUSE_MS } from './optional-role.ts';

const COMPONENT = 'compute-domain-daemon';
const LONGEST_MESSAGE = 1000;
/** Leaves room for the suffix in a name of 253 characters. */
const LONGEST_POD_NAME = 230;

/** Emits Events on the own pod. A change is queued when it happens, so one that is soon over is still told. */
export class PodEvents {
  readonly #client: KubeClient;
  readonly #explain: (error: ApiError) => void;
  readonly #queue = new EventQueue();
  #lastWarns = false;

  constructor(client: KubeClient, log: Log) {
    this.#client = client;
    this.#explain = explainRefusals(log, 'EventsUnavailable', 'no Events are emitted');
  }

  add(notices: readonly Notice[]): void {
    for (const notice of notices) {
      this.#queue.add({ ...notice, message: shortened(printable(notice.message), LONGEST_MESSAGE) }, Date.now());
    }
  }

  next(pod: PodFacts, leaving: boolean, now: number): BackgroundWrite | undefined {
    const series = this.#queue.next(now);
    // Only a warning is worth holding up a shutdown.
    if (leaving) this.#lastWarns ||= this.#queue.unwritten.some(({ type }) => type === 'Warning');
    if (!series || (leaving && !this.#lastWarns)) return undefined;
    return {
      subject: 'events',
      gapMs: 0,
      refusedPauseMs: OPTIONAL_REFUSED_PAUSE_MS,
      send: async () => {
        const { count } = series;
        await this.#write(pod, series);
        this.#queue.wrote(series, count, performance.now());
      },
      failed: (error) => {
        // So that only a new change makes an idle daemon ask again.
        if (isRefusal(error)) this.#queue.clear();
        this.#explain(error);
      },
    };
  }

  async #write({ name: podName, namespace, uid, node }: PodFacts, series: Series): Promise<void> {
    const client = this.#client;
    const { id, type, reason, message, count, written, firstAt, lastAt } = series;
    const name = `${podName.slice(0, LONGEST_POD_NAME).replace(/[.-]+$/, '')}.${id.toString(16)}`;
    const repeats = { count, lastTimestamp: new Date(lastAt) };
    const event = {
      metadata: { name },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name: podName, uid },
      type,
      reason,
      message,
      source: { component: COMPONENT, host: node },
      reportingComponent: COMPONENT,
      reportingInstance: node,
      firstTimestamp: new Date(firstAt),
      ...repeats,
    };
    const path = (object?: string): string => resourcePath('v1', 'events', namespace, object);
    const create = (): Promise<unknown> => client.request({ verb: 'create', path: path(), body: event });
    const patch = (): Promise<unknown> =>
      client.request({ verb: 'patch', patchType: 'merge', path: path(name), body: repeats });
    // An Event expires after an hour, and a create that got no answer may have been applied.
    const [likely, other, otherIf] = written > 0 ? [patch, create, 404] : [create, patch, 409];
    await likely().catch((thrown: unknown) => (asApiError(thrown).code === otherIf ? other() : Promise.reject(thrown)));
  }
}
