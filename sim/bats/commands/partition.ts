// A partition, in which the supervisor and IMEX run on but nobody can reach them and they cannot reach the API server.
import { cutLink } from '../../cluster/distortions.ts';
import type { Pod } from '../../cluster/pod.ts';
import { startProxy, type FaultProxy } from '../../proxy/proxy.ts';
import type { Commands } from '../command.ts';

const proxies = new WeakMap<Pod, FaultProxy>();
const heals = new WeakMap<Pod, () => Promise<void>>();
const mends = new Map<string, () => void>();

export const commands: Commands = {
  /** `cut-link NODE NODE` cuts the link between two IMEXes, until `mend-link` names the same two. */
  'cut-link': ({ domain }, a, b) =>
    void mends.set([domain.uid, a, b].sort().join(), cutLink(domain.pod(a), domain.pod(b))),
  'mend-link'({ domain }, a, b) {
    const mend = mends.get([domain.uid, a, b].sort().join());
    if (!mend) throw new Error(`The link between ${a} and ${b} is not cut`);
    mend();
  },
  async 'add-partitionable-pod'({ cluster, domain, cleanUps }, node) {
    const proxy = await startProxy(cluster.plane);
    cleanUps.push(() => proxy.stop());
    const env = { HTTP_ENDPOINT: '' };
    proxies.set(await domain.addPod(node, { server: proxy.url, env }), proxy);
  },
  async partition({ domain }, node) {
    const pod = domain.pod(node);
    const proxy = proxies.get(pod);
    if (!proxy) throw new Error(`The pod on ${node} cannot be cut off: add it with add-partitionable-pod`);
    const reconnect = proxy.inject({ kind: 'drop' });
    const rejoin = await pod.isolate();
    heals.set(pod, () => rejoin().then(reconnect));
    pod.kubelet.stopProbing();
    await pod.kubelet.publishReady(false);
  },
  async 'end-partition'({ domain }, node) {
    const pod = domain.pod(node);
    const heal = heals.get(pod);
    if (!heal) throw new Error(`The pod on ${node} is not cut off`);
    await heal();
    void pod.kubelet.probe(domain.probePeriodMs);
  },
};
