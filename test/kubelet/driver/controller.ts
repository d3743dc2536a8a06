// Stands in for the driver's controller: it makes and removes each domain's objects, and tries again after a refusal.
import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster } from '../../../sim/cluster/cluster.ts';
import { Controller } from '../../../sim/cluster/controller.ts';
import { tolerate } from '../../../sim/control-plane/api.ts';
import { DOMAIN_LABEL } from '../../../sim/control-plane/driver.ts';
import { STOCK_IMAGE } from '../../cluster/deploy/driver-objects.ts';
import { domainObjects } from './objects.ts';

const collectionOf = ({ apiVersion, kind, metadata }) =>
  `/apis/${apiVersion}/namespaces/${metadata.namespace}/${kind.toLowerCase()}s`;

export class DriverController {
  /** Its IMAGE_NAME. No node has the stock image, so a daemon runs only if something puts ours in. */
  image = STOCK_IMAGE;
  readonly errors: string[] = [];
  readonly #cluster: Cluster;
  readonly #served = new Map();
  #stopped = false;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    void this.#run();
  }

  stop() {
    this.#stopped = true;
    for (const { statusWriter } of this.#served.values()) statusWriter.stop();
  }

  async #run() {
    while (!this.#stopped) {
      await this.#pass().catch(({ message }) => this.errors.push(message));
      await delay(1000);
    }
  }

  async #pass() {
    const { plane, caches } = this.#cluster;
    for (const [uid, { objects, statusWriter }] of this.#served) {
      if (caches.domains.get(uid)) continue;
      statusWriter.stop();
      for (const object of objects) {
        await plane.request('DELETE', `${collectionOf(object)}/${object.metadata.name}`).catch(tolerate(404));
      }
      await plane.kubectl(['label', 'nodes', '-l', `${DOMAIN_LABEL}=${uid}`, `${DOMAIN_LABEL}-`]);
      this.#served.delete(uid);
    }
    for (const domain of caches.domains.all()) {
      const { uid } = domain.metadata;
      if (this.#served.has(uid)) continue;
      const objects = domainObjects(domain, this.image);
      for (const object of objects) await plane.request('POST', collectionOf(object), object).catch(tolerate(409));
      this.#served.set(uid, { objects, statusWriter: new Controller(plane.api, caches, uid, 'clique', 2000) });
    }
  }
}
