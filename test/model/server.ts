// One versioned object, written with the product's own requests and an independent JSON Patch library.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { applyPatch } from 'rfc6902';
import { suspicionPatch } from '../../src/cluster/core/suspicion.ts';
import { cliqueStore, statusStore } from '../../src/cluster/list-store.ts';

export const nameOf = (entry) => entry.nodeName ?? entry.name;
export const entriesIn = (object) => object?.daemons ?? object?.status?.nodes ?? [];

export class Server {
  /** Every state that the object has had; undefined while it does not exist. */
  history = [];
  writes = 0;
  pods = new Map();
  #podVersion = 0n;

  constructor(store, numNodes) {
    this.inCliques = store === 'clique';
    const domain = { uid: 'domain', name: 'job', namespace: 'default', clique: 'a' };
    this.store = this.inCliques ? cliqueStore({ domain }, 'driver') : statusStore(domain);
    this.#commit(this.inCliques ? undefined : { metadata: { uid: 'domain' }, spec: { numNodes } });
  }

  get object() {
    return this.history.at(-1);
  }

  get entries() {
    return entriesIn(this.object);
  }

  setPod(uid, fields) {
    const before = this.pods.get(uid);
    if (before && Object.entries(fields).every(([key, value]) => isDeepStrictEqual(before[key], value))) return;
    this.pods = new Map(this.pods).set(uid, { ...before, ...fields, uid, version: ++this.#podVersion });
  }

  /** Returns the pod. Null removes an annotation. */
  annotate(uid, changes) {
    this.writes += 1;
    const merged = Object.entries({ ...this.pods.get(uid).annotations, ...changes });
    this.setPod(uid, { annotations: Object.fromEntries(merged.filter(([, value]) => value !== null)) });
    return this.pods.get(uid);
  }

  /** Returns the pod, if the write was applied. */
  serveSuspicion(write) {
    const { patchType, body } = JSON.parse(JSON.stringify(suspicionPatch(write)));
    const { uid, version, annotations } = this.pods.get(write.pod.uid) ?? {};
    if (!uid) return undefined;
    if (patchType === 'merge') {
      const { resourceVersion = String(version), annotations: changes } = body.metadata;
      return resourceVersion === String(version) ? this.annotate(uid, changes) : undefined;
    }
    const next = { metadata: { uid, annotations: { ...annotations } } };
    const fails = body.some((operation) => applyPatch(next, [operation])[0] !== null);
    return fails ? undefined : this.annotate(uid, next.metadata.annotations);
  }

  deletePod(uid) {
    this.pods = new Map([...this.pods].filter(([key]) => key !== uid));
  }

  /** As the controller or a stranger would. */
  rewrite(change) {
    const next = structuredClone(this.object);
    const parent = this.inCliques ? next : next.status;
    if (!parent) return;
    const key = this.inCliques ? 'daemons' : 'nodes';
    parent[key] = change(entriesIn(next));
    if (parent[key].length === 0) delete parent[key];
    if (JSON.stringify(next) !== JSON.stringify(this.object)) this.#commit(next);
  }

  deleteClique() {
    if (this.inCliques) this.#commit(undefined);
  }

  /** Returns whether the write was applied. */
  serve(write, node, podUid) {
    this.writes += 1;
    const { verb, body } = JSON.parse(JSON.stringify(this.store.request(write, { name: node, uid: podUid })));
    if ((verb === 'create') === (this.object !== undefined)) return false;
    const next = verb === 'create' ? body : structuredClone(this.object);
    if (verb === 'create') next.metadata.uid = `clique-${this.history.length}`;
    else if (body.some((operation) => applyPatch(next, [operation])[0] !== null)) return false;
    const names = entriesIn(next).map(nameOf);
    if (new Set(names).size < names.length) return false;

    const named = [node, write.dead?.node, ...(write.moves ?? []).map(({ entry }) => entry.node)];
    const bystanders = (entries) => entries.filter((entry) => !named.includes(nameOf(entry)));
    assert.deepEqual(bystanders(entriesIn(next)), bystanders(this.entries), `${node} changed somebody else's entry`);
    this.#commit(next);
    return true;
  }

  #commit(object) {
    const slots = entriesIn(object).map(({ cliqueID, index }) => `${cliqueID}/${index}`);
    assert.equal(new Set(slots).size, slots.length, `an index is shared: ${slots}`);
    if (object) object.metadata.resourceVersion = String(this.history.length + 1);
    this.history.push(object);
  }
}
