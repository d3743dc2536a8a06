// Stands in for the driver's kubelet plugin, in a guest. It gives a daemon its variables, folder and programs through
// CDI, and holds a workload back until the node's entry is Ready.
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { CLIQUES } from '../../../sim/cluster/objects.ts';
import { Api, tolerate } from '../../../sim/control-plane/api.ts';
import { DOMAIN_LABEL } from '../../../sim/control-plane/driver.ts';
import { field, fieldsOf, serveGrpc } from './grpc.ts';
import { CLIQUE, DRA_API, DRIVER, IMEX_FOLDER, POD_NETWORK } from './names.ts';

const NODE = hostname();
const ENDPOINT = '/var/lib/kubelet/plugins/compute-domain.sock';
const { server, ca, token } = JSON.parse(readFileSync('/usr/local/etc/access.json', 'utf8'));
const api = new Api(server, ca, token);

const specFile = (uid: string) => `/var/run/cdi/${uid}.json`;
const bind = (hostPath: string, containerPath: string) => ({ hostPath, containerPath, options: ['bind'] });
const labelNode = (uid: string | null) =>
  api.request('PATCH', `/api/v1/nodes/${NODE}`, { metadata: { labels: { [DOMAIN_LABEL]: uid } } });

function daemonEdits({ uid, name, namespace }) {
  const folder = `/var/lib/kubelet/plugins/domains/${uid}`;
  mkdirSync(folder, { recursive: true });
  copyFileSync('/usr/local/etc/imexd.cfg.tmpl', `${folder}/imexd.cfg.tmpl`);
  return {
    env: [
      `CLIQUE_ID=${CLIQUE}`,
      `COMPUTE_DOMAIN_UUID=${uid}`,
      `COMPUTE_DOMAIN_NAME=${name}`,
      `COMPUTE_DOMAIN_NAMESPACE=${namespace}`,
      `SIM_IMEX_DIR=${IMEX_FOLDER}`,
      `SIM_IMEX_HOSTS=${POD_NETWORK}`,
    ],
    mounts: [
      bind(folder, '/imexd'),
      bind(IMEX_FOLDER, IMEX_FOLDER),
      ...['nvidia-imex', 'nvidia-imex-ctl'].map((program) => bind(`/usr/local/bin/${program}`, `/usr/bin/${program}`)),
    ],
  };
}

async function channelEdits({ uid }, cancelled: AbortSignal) {
  await labelNode(uid);
  for (;;) {
    const clique = await api.request('GET', `${CLIQUES}/${uid}.${CLIQUE}`).catch(tolerate(404));
    if (clique?.daemons?.some(({ nodeName, status }) => nodeName === NODE && status === 'Ready')) break;
    await delay(2000, undefined, { signal: cancelled });
  }
  return { deviceNodes: [{ path: '/dev/nvidia-caps-imex-channels/channel0', hostPath: '/dev/null' }] };
}

async function prepare([namespace, uid, name]: string[], cancelled: AbortSignal) {
  const claim = await api.request('GET', `${DRA_API}/namespaces/${namespace}/resourceclaims/${name}`);
  const { results, config } = claim.status.allocation.devices;
  const [{ request, pool, device }] = results;
  const domain = config[0].opaque.parameters;
  const containerEdits = device === 'daemon-0' ? daemonEdits(domain) : await channelEdits(domain, cancelled);
  const spec = { cdiVersion: '0.5.0', kind: `${DRIVER}/claim`, devices: [{ name: uid, containerEdits }] };
  writeFileSync(specFile(uid), JSON.stringify(spec));
  return field(1, field(1, request), field(2, pool), field(3, device), field(4, `${spec.kind}=${uid}`));
}

async function unprepare([, uid]: string[]) {
  const isDaemon = existsSync(specFile(uid)) && readFileSync(specFile(uid), 'utf8').includes('/imexd');
  if (!isDaemon) await labelNode(null);
  rmSync(specFile(uid), { force: true });
  return '';
}

/** The request lists claims, and the answer maps each one's UID to its result. */
const forEachClaim = (work) => (request: Buffer, cancelled: AbortSignal) =>
  Promise.all(
    fieldsOf(request, 1).map(async (message) => {
      const claim = [1, 2, 3].map((number) => String(fieldsOf(message, number)[0]));
      return field(1, field(1, claim[1]), field(2, await work(claim, cancelled)));
    }),
  );

function publishDevices() {
  const devices = ['daemon', 'channel'].map((type) => ({ name: `${type}-0`, attributes: { type: { string: type } } }));
  const spec = { driver: DRIVER, nodeName: NODE, pool: { name: NODE, generation: 1, resourceSliceCount: 1 }, devices };
  api
    .request('POST', `${DRA_API}/resourceslices`, { metadata: { name: NODE }, spec })
    .catch(tolerate(409))
    .catch(console.error);
}

for (const folder of ['/var/run/cdi', '/var/lib/kubelet/plugins', '/var/lib/kubelet/plugins_registry']) {
  mkdirSync(folder, { recursive: true });
}
serveGrpc(ENDPOINT, {
  NodePrepareResources: forEachClaim(prepare),
  NodeUnprepareResources: forEachClaim(unprepare),
});
let publishing: NodeJS.Timeout | undefined;
serveGrpc('/var/lib/kubelet/plugins_registry/compute-domain.sock', {
  GetInfo: async () => [field(1, 'DRAPlugin'), field(2, DRIVER), field(3, ENDPOINT), field(4, 'v1.DRAPlugin')],
  async NotifyRegistrationStatus() {
    // A kubelet deletes its node's slices each time that it starts.
    publishing ??= setInterval(publishDevices, 10_000);
    publishDevices();
    return [];
  },
});
