import type { CoreV1Event } from '@kubernetes/client-node';
import { ApiError, type KubeClient } from '../../kube/client.ts';
import { listAll, type Selection } from '../../kube/list.ts';
import { resourcePath, type KubeObject, type Wire } from '../../kube/objects.ts';
import { compareText } from '../../text/grouping.ts';
import type { Archive } from './archive.ts';

const MOST_EVENTS = 2500;

type Event = Wire<CoreV1Event>;

/** With no namespace, it is all of them, or a resource of the cluster. */
export type ObjectSource = Omit<Selection, 'path'> & {
  apiVersions: string[];
  resource: string;
  namespace?: string | undefined;
};

export const nameOf = ({ metadata }: KubeObject): string => metadata?.name ?? '';
export const namespaceOf = ({ metadata }: KubeObject): string => metadata?.namespace ?? '';

/** Lists objects, and puts each that is wanted into a file of its own. */
export class ObjectSaver {
  readonly #archive: Archive;
  readonly #client: KubeClient;
  readonly #uids = new Set<string | undefined>();

  constructor(archive: Archive, client: KubeClient) {
    this.#archive = archive;
    this.#client = client;
  }

  async save<T extends KubeObject>(source: ObjectSource, wanted: (object: T) => boolean = () => true): Promise<T[]> {
    const objects = await this.#list(source, wanted);
    for (const object of objects) {
      this.#uids.add(object.metadata?.uid);
      const path = ['objects', source.resource, namespaceOf(object), `${nameOf(object)}.json`];
      await this.#archive.add(path.filter(Boolean).join('/'), object);
    }
    return objects;
  }

  async saveFrom<T extends KubeObject>(
    namespaces: string[],
    source: ObjectSource,
    wanted?: (object: T) => boolean,
  ): Promise<T[]> {
    return (await Promise.all(namespaces.map((namespace) => this.save({ ...source, namespace }, wanted)))).flat();
  }

  /** Those of the objects saved so far, and those that are `alsoWanted`, oldest first. */
  async saveEvents(namespaces: string[], alsoWanted: (event: Event) => boolean): Promise<void> {
    const wanted = (event: Event): boolean => this.#uids.has(event.involvedObject.uid) || alsoWanted(event);
    const lists = namespaces.map((namespace) =>
      this.#list({ apiVersions: ['v1'], resource: 'events', namespace }, wanted),
    );
    const timeOf = ({ series, lastTimestamp, eventTime, metadata }: Event): string =>
      series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? '';
    const events = (await Promise.all(lists)).flat().sort((a, b) => compareText(timeOf(a), timeOf(b)));
    if (events.length > MOST_EVENTS) this.#archive.miss('events.json', `only the last ${MOST_EVENTS} are kept`);
    const brief = (event: Event): object => {
      const { type, reason, message, count, firstTimestamp, involvedObject, source, reportingComponent } = event;
      return {
        time: timeOf(event),
        type,
        reason,
        message,
        count,
        firstTimestamp,
        involvedObject,
        source,
        reportingComponent,
      };
    };
    await this.#archive.add('events.json', events.slice(-MOST_EVENTS).map(brief));
  }

  /** From the first version that the server has. */
  async #list<T extends KubeObject>(source: ObjectSource, wanted: (object: T) => boolean): Promise<T[]> {
    const { apiVersions, resource, namespace, ...selectors } = source;
    const objects = await this.#archive.attempt(
      namespace ? `${resource} in ${namespace}` : resource,
      async (signal) => {
        for (const apiVersion of apiVersions) {
          const selection = { path: resourcePath(apiVersion, resource, namespace), ...selectors };
          try {
            return await listAll(this.#client, selection, (object: T) => (wanted(object) ? object : undefined), signal);
          } catch (error) {
            if (!(error instanceof ApiError && error.code === 404)) throw error;
          }
        }
        throw new Error('the cluster has no such resource');
      },
    );
    return objects ?? [];
  }
}
