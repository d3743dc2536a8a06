import { existsSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { findBinaries } from '../../sim/control-plane/binaries.ts';
import { claimPort } from '../../sim/host/claims.ts';
import { Program } from '../../sim/host/program.ts';
import { egressThrough } from '../chart/webhook.ts';
import { DriverController } from './driver/controller.ts';
import { DEVICE_CLASSES } from './driver/objects.ts';
import { imageArchive } from './images.ts';
import { bootNodes, nodeDisk } from './node.ts';

async function findPrograms() {
  const folder = dirname((await findBinaries()).apiServer);
  return ['kubelet', 'kube-scheduler', 'kube-controller-manager'].map((name) => {
    if (existsSync(join(folder, name))) return join(folder, name);
    throw new Error(
      `${folder} has no ${name}: set KUBEBUILDER_ASSETS to a folder with etcd, kubectl and all of Kubernetes' ` +
        "servers, such as the bin folder of conda-forge's kubernetes-server, kubernetes-client and etcd",
    );
  });
}

/** The flag that sends the API server's connections to kubelets and pods through the relay in a guest. */
const egressThroughRelay = (port: number) =>
  egressThrough(createServer((client) => pipeline(client, connect(port, '127.0.0.1'), client, () => client.destroy())));

export type KubeletCluster = Awaited<ReturnType<typeof startKubeletCluster>>;

/** A whole control plane with default feature gates on this machine's loopback, and two nodes in guests. */
export async function startKubeletCluster() {
  const [kubelet, scheduler, controllerManager] = await findPrograms();
  const [disk, images] = await Promise.all([nodeDisk(), imageArchive()]);
  const relayPort = await claimPort();
  const cluster = await startCluster({
    apiServerFlags: [
      // There is no kube-proxy, so the API server dials the pods of a Service itself.
      '--enable-aggregator-routing=true',
      '--enable-admission-plugins=ServiceAccount',
      '--kubelet-preferred-address-types=InternalIP',
      egressThroughRelay(relayPort),
    ],
  });
  const { plane } = cluster;
  const common = [`--kubeconfig=${plane.kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
  const programs = [
    new Program(scheduler, common, join(plane.folder, 'scheduler.log')),
    new Program(
      controllerManager,
      [...common, `--root-ca-file=${plane.caFile}`],
      join(plane.folder, 'controllers.log'),
    ),
  ];
  for (const object of DEVICE_CLASSES) await plane.request('POST', '/apis/resource.k8s.io/v1/deviceclasses', object);
  const controller = new DriverController(cluster);
  const nodes = [];

  async function stop() {
    controller.stop();
    for (const node of nodes) node.powerOff();
    await Promise.all(programs.map((program) => program.kill()));
    await cluster.stop();
  }
  try {
    nodes.push(...(await bootNodes(plane, { disk, kubelet, images, relayPort })));
  } catch (error) {
    await stop();
    throw error;
  }
  return { cluster, plane, nodes, controller, stop };
}
