// A Kubernetes node in a guest. Its two networks lead to the API server and to the other guest, and nowhere else.
import { copyFileSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { parse } from 'yaml';
import type { ControlPlane } from '../../sim/control-plane/control-plane.ts';
import { debianDisk, folderDisk } from '../../sim/guest/disks.ts';
import { bootGuest } from '../../sim/guest/guest.ts';
import { claimPort } from '../../sim/host/claims.ts';
import { temporaryFolder } from '../../sim/host/reaper.ts';
import { CONFIG_TEMPLATE, installImex } from '../../sim/imex/install.ts';
import { copyNode } from '../../sim/node.ts';
import { IMEX_FOLDER, POD_NETWORK, RELAY_PORT } from './driver/names.ts';
import { IMAGES } from './images.ts';

/** The first address of the service range, which is in the API server's certificate. */
const API_SERVICE = '10.96.0.1';
/** The one that QEMU's user network gives a guest. */
const GUEST_ADDRESS = '10.96.0.15';
const GUEST_PROGRAMS = { plugin: 'driver/plugin.ts', relay: 'relay.ts' };

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  enable_cdi = true
  disable_apparmor = true
  sandbox_image = "${IMAGES.sandbox}"
  cni.bin_dir = "/usr/lib/cni"
`;

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  cgroupDriver: 'cgroupfs',
  clusterDNS: ['10.96.0.10'],
  makeIPTablesUtilChains: false,
  localStorageCapacityIsolation: false,
  // An image that is collected could not be pulled again.
  imageGCHighThresholdPercent: 100,
  runtimeRequestTimeout: '10m',
};

/** QEMU runs this for each connection to the API server, with the guest's end as its input and output. */
const forwarder = (port: string) => `#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/${port} 2>/dev/null
cat <&3 &
cat <&0 >&3 &
wait -n
kill $(jobs -p)
`;

export const nodeDisk = () =>
  debianDisk({ packages: ['containerd', 'runc', 'containernetworking-plugins', 'iptables'] });

/** A node's /usr/local. The kubelets and the plugins act as the administrator. */
async function programsDisk(plane: ControlPlane, kubelet: string) {
  const folder = temporaryFolder('node');
  const [bin, etc] = [join(folder, 'bin'), join(folder, 'etc')];
  for (const path of [bin, etc]) mkdirSync(path);
  copyFileSync(realpathSync(kubelet), join(bin, 'kubelet'));
  await copyNode(folder);
  installImex(bin);
  for (const [name, source] of Object.entries(GUEST_PROGRAMS)) {
    const entryPoints = [fileURLToPath(new URL(source, import.meta.url))];
    buildSync({ entryPoints, outfile: join(bin, `${name}.cjs`), bundle: true, platform: 'node' });
  }

  const [server, ca] = [`https://${API_SERVICE}`, readFileSync(plane.caFile, 'utf8')];
  const kubeconfig = parse(readFileSync(plane.kubeconfig, 'utf8'));
  kubeconfig.clusters[0].cluster = { server, 'certificate-authority-data': btoa(ca) };
  const files = {
    'access.json': JSON.stringify({ server, ca, token: kubeconfig.users[0].user.token }),
    kubeconfig: JSON.stringify(kubeconfig),
    'kubelet.json': JSON.stringify(KUBELET),
    'containerd.toml': CONTAINERD,
    'imexd.cfg.tmpl': CONFIG_TEMPLATE,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(etc, name), text);
  return folderDisk(folder);
}

/** The nodes are numbers 1 and 2. */
function setUpScript(own: number, macs: string[]) {
  const other = 3 - own;
  const ipam = { type: 'host-local', subnet: `10.244.${own}.0/24`, routes: [{ dst: '0.0.0.0/0' }] };
  const network = { cniVersion: '1.0.0', name: 'pods', plugins: [{ type: 'bridge', isGateway: true, ipam }] };
  return `
    mount /dev/vdb /usr/local
    modprobe -a virtio_net overlay bridge veth
    udevadm settle
    card() { basename "$(dirname "$(grep -l "$1" /sys/class/net/*/address)")"; }
    api=$(card ${macs[0]}) pods=$(card ${macs[1]})
    ip address add ${GUEST_ADDRESS}/24 dev "$api"
    ip address add 192.168.77.${own}/24 dev "$pods"
    ip link set "$api" up
    ip link set "$pods" up
    ip route add 10.244.${other}.0/24 via 192.168.77.${other}
    sysctl -qw net.ipv4.ip_forward=1
    iptables -t nat -A POSTROUTING -s ${POD_NETWORK} -o "$api" -j MASQUERADE

    mkdir -p /etc/cni/net.d ${IMEX_FOLDER}
    echo '${JSON.stringify(network)}' >/etc/cni/net.d/pods.conflist
    echo {} >${IMEX_FOLDER}/steering.json
    cp /usr/local/etc/containerd.toml /etc/containerd/config.toml
    # Pods get a weight of 39 for the node's one core. With the same, neither they nor the kubelet are starved.
    systemctl set-property system.slice CPUWeight=40
    systemctl restart containerd
    ctr --timeout 15m --connect-timeout 5m -n k8s.io images import /dev/vdc

    unit() {
      printf '[Service]\\nRestart=always\\nEnvironment=GOGC=400\\nExecStart=%s\\n' "$2" >"/etc/systemd/system/$1.service"
    }
    unit relay '/usr/local/bin/node /usr/local/bin/relay.cjs'
    unit plugin '/usr/local/bin/node /usr/local/bin/plugin.cjs'
    unit kubelet '/usr/local/bin/kubelet --config=/usr/local/etc/kubelet.json --kubeconfig=/usr/local/etc/kubeconfig --housekeeping-interval=5m --node-ip=192.168.77.${own} --node-labels=nvidia.com/gpu.present=true'
    systemctl daemon-reload
    systemctl start relay plugin kubelet`;
}

export type KubeletNode = Awaited<ReturnType<typeof bootNodes>>[number];

/** `tray-1` and `tray-2`. The first serves the API server's relay, at `relayPort` on this machine's loopback. */
export async function bootNodes(
  plane: ControlPlane,
  parts: { disk; kubelet: string; images: string; relayPort: number },
) {
  const programs = await programsDisk(plane, parts.kubelet);
  const forward = join(dirname(programs), 'forward');
  writeFileSync(forward, forwarder(new URL(plane.server).port), { mode: 0o755 });
  // Datagrams, since a stream between guests needs one of them to be first, and fails silently.
  const ports = [await claimPort(), await claimPort()];

  return Promise.all(
    [1, 2].map(async (number) => {
      const name = `tray-${number}`;
      const macs = [1, 2].map((card) => `52:54:00:00:0${card}:0${number}`);
      const relay = number === 1 ? `,hostfwd=tcp:127.0.0.1:${parts.relayPort}-${GUEST_ADDRESS}:${RELAY_PORT}` : '';
      const networks = [
        `user,id=net0,restrict=on,ipv6=off,net=10.96.0.0/24,guestfwd=tcp:${API_SERVICE}:443-cmd:${forward}${relay}`,
        `socket,id=net1,localaddr=127.0.0.1:${ports[number - 1]},udp=127.0.0.1:${ports[2 - number]}`,
      ];
      const guest = await bootGuest({
        disk: parts.disk,
        name,
        drives: [programs, parts.images],
        qemuArgs: networks.flatMap((network, card) => [
          '-netdev',
          network,
          '-device',
          `virtio-net-pci,netdev=net${card},mac=${macs[card]},romfile=`,
        ]),
        describeScript: 'journalctl --no-pager -n 30 -u kubelet -u plugin -u containerd | cut -c 1-400',
      });
      await guest.run(setUpScript(number, macs));
      return { name, ...guest };
    }),
  );
}
