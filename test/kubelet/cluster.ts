import { existsSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { findBinaries } from '../../sim/control-plane/binaries.ts';
import { claimPort } from '../../sim/host/claims.ts';
import { Program } from '../../sim/host/program.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { WITH_POLICIES } from '../cluster/deploy/operator-shell.ts';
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
function egressThroughRelay(port: number) {
  const folder = temporaryFolder('egress');
  const [file, udsName] = [join(folder, 'config.json'), join(folder, 'socket')];
  // Over TCP, the API server would insist on TLS.
  createServer((client) => pipeline(client, connect(port, '127.0.0.1'), client, () => client.destroy()))
    .listen(udsName)
    .unref();
  const connection = { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName } } };
  const egressSelections = [{ name: 'cluster', connection }];
  writeFileSync(
    file,
    JSON.stringify({ apiVersion: 'apiserver.k8s.io/v1beta1', kind: 'EgressSelectorConfiguration', egressSelections }),
  );
  return `--egress-selector-config-file=${file}`;
}

export type KubeletCluster = Awaited<ReturnType<typeof startKubeletCluster>>;

/** A whole control plane on this machine's loopback, and two nodes in guests. */
export async function startKubeletCluster() {
  const [kubelet, scheduler, controllerManager] = await findPrograms();
  const [disk, images] = await Promise.all([nodeDisk(), imageArchive()]);
  const relayPort = await claimPort();
  const cluster = await startCluster({
    apiServerFlags: [
      ...WITH_POLICIES,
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
  const nodes = await bootNodes(plane, { disk, kubelet, images, relayPort });

  async function stop() {
    for (const node of nodes) node.powerOff();
    await Promise.all(programs.map((program) => program.kill()));
    await cluster.stop();
  }
  return { cluster, plane, nodes, stop };
}
