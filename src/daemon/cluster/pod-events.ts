import { EventQueue, type Series } from '../../core/membership/event-queue.ts';
import type { NodeView } from '../../core/model/node-view.ts';
import { Notices, type Notice } from '../../core/membership/notices.ts';
import { printable, shortened } from '../../text/printable.ts';
import { asApiError } from '../../kube/client.ts';
import { resourcePath } from '../../kube/objects.ts';
import { isRefusal, OptionalWork, type OptionalContext } from './optional-work.ts';

const COMPONENT = 'compute-domain-daemon';
const LONGEST_MESSAGE = 1000;
/** Leaves room for the suffix in a name of 253 characters. */
const LONGEST_POD_NAME = 230;

/** Emits Events on the own pod. A change is queued when it happens, so one that is soon over is still told. */
export class PodEvents {
  readonly #context: OptionalContext;
  readonly #work: OptionalWork;
  readonly #notices = new Notices();
  readonly #queue = new EventQueue();

  constructor(context: OptionalContext) {
    this.#context = context;
    this.#work = new OptionalWork(context, {
      reason: 'EventsUnavailable',
      loss: 'no Events are emitted',
      isDue: () => context.pod() !== undefined && this.#queue.next(performance.now()) !== undefined,
      step: (signal) => this.#writeNext(signal).then(() => 0),
    });
  }

  update(view: NodeView): void {
    for (const notice of this.#notices.after(view, performance.now())) this.add(notice);
    this.#work.wake();
  }

  add(notice: Notice): void {
    this.#queue.add({ ...notice, message: shortened(printable(notice.message), LONGEST_MESSAGE) }, Date.now());
  }

  /** Only a warning is worth holding up a shutdown. */
  async finish(): Promise<void> {
    await this.#work.stop();
    const warns = this.#queue.unwritten.some(({ type }) => type === 'Warning');
    if (!warns || this.#work.refused || !this.#context.pod() || !this.#queue.next(performance.now())) return;
    await this.#work.last(async (signal) => {
      while (this.#queue.next(performance.now())) await this.#writeNext(signal);
    });
  }

  async #writeNext(signal: AbortSignal): Promise<void> {
    const series = this.#queue.next(performance.now());
    if (!series) return;
    const snapshot = { ...series };
    try {
      await this.#write(snapshot, signal);
      this.#queue.wrote(series, snapshot.count, performance.now());
    } catch (thrown) {
      // So that only a new change makes an idle daemon ask again.
      if (isRefusal(asApiError(thrown))) this.#queue.clear();
      throw thrown;
    }
  }

  async #write(series: Series, signal: AbortSignal): Promise<void> {
    const { client, pod } = this.#context;
    const { metadata: { name: podName = '', namespace, uid } = {}, spec } = pod() ?? {};
    const { id, type, reason, message, count, written, firstAt, lastAt } = series;
    const name = `${podName.slice(0, LONGEST_POD_NAME).replace(/[.-]+$/, '')}.${id.toString(16)}`;
    const repeats = { count, lastTimestamp: new Date(lastAt) };
    const event = {
      metadata: { name },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name: podName, uid },
      type,
      reason,
      message,
      source: { component: COMPONENT, host: spec?.nodeName },
      reportingComponent: COMPONENT,
      reportingInstance: spec?.nodeName,
      firstTimestamp: new Date(firstAt),
      ...repeats,
    };
    const path = (object?: string): string => resourcePath('v1', 'events', namespace, object);
    const create = (): Promise<unknown> => client.request({ verb: 'create', path: path(), body: event, signal });
    const patch = (): Promise<unknown> =>
      client.request({ verb: 'patch', patchType: 'merge', path: path(name), body: repeats, signal });
    // An Event expires after an hour, and a create that got no answer may have been applied.
    const [likely, other, otherIf] = written > 0 ? [patch, create, 404] : [create, patch, 409];
    await likely().catch((thrown: unknown) => (asApiError(thrown).code === otherIf ? other() : Promise.reject(thrown)));
  }
}
