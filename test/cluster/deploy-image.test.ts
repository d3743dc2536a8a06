// The ways of docs/deploy.md to put the image in place without an admission policy, and what goes with it.
import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { parse, stringify } from 'yaml';
import { startCluster } from '../../sim/cluster/cluster.ts';
import { PODS } from '../../sim/cluster/objects.ts';
import { DOMAIN_LABEL, DRIVER_NAMESPACE } from '../../sim/control-plane/driver.ts';
import { controller, daemonSet, STATIC_LABEL, STOCK_IMAGE } from './deploy/driver-objects.ts';
import { APPS, CHECKOUT, documented, IMAGE, projectFile, shell } from './deploy/operator-shell.ts';

const PLACEHOLDER = 'compute-domain-daemon:replace-me';
let cluster, plane;

before(async () => {
  cluster = await startCluster();
  plane = cluster.plane;
});
after(() => cluster?.stop());

describe('the patch of IMAGE_NAME', () => {
  const APPLY = 'kubectl -n "$NS" apply --server-side -f -';
  const POST_RENDER = 'deploy/controller-image/post-render.sh';
  const CONTROLLERS = ['dra-driver-nvidia-gpu-controller', 'nvidia-dra-driver-gpu-controller'];
  const bystander = controller('ingress-controller', 'ingress');
  const chart = [...CONTROLLERS.map((name) => controller(name)), bystander].map((one) => stringify(one)).join('---\n');

  async function assertImageName(image) {
    const { items } = await plane.request('GET', `${APPS}/deployments`);
    assert.equal(items.length, 3);
    for (const { metadata, spec } of items) {
      const { containers } = spec.template.spec;
      assert.deepEqual(
        containers.map((container) => container.image),
        [STOCK_IMAGE],
      );
      assert.deepEqual(containers[0].env.map(({ name, value }) => [name, value]).sort(), [
        ['IMAGE_NAME', CONTROLLERS.includes(metadata.name) ? image : STOCK_IMAGE],
        ['NAMESPACE', undefined],
        ['NVIDIA_VISIBLE_DEVICES', 'void'],
      ]);
    }
  }

  async function kustomize(fields) {
    const folder = mkdtempSync(join(plane.folder, 'kustomize-'));
    cpSync(join(CHECKOUT, 'deploy/controller-image'), join(folder, 'controller-image'), { recursive: true });
    writeFileSync(join(folder, 'chart.yaml'), chart);
    writeFileSync(join(folder, 'kustomization.yaml'), stringify({ resources: ['chart.yaml'], ...fields }));
    await shell(plane, `kubectl kustomize "$FOLDER" | ${APPLY}`, { FOLDER: folder });
  }

  test('as a post-renderer changes that variable alone, and the plain chart takes it back', async () => {
    for (const image of [IMAGE, `localhost/daemon@sha256:${'a'.repeat(64)}`]) {
      await shell(plane, `${POST_RENDER} "$IMAGE" | ${APPLY}`, { IMAGE: image }, chart);
      await assertImageName(image);
    }
    await shell(plane, APPLY, {}, chart);
    await assertImageName(STOCK_IMAGE);
  });

  test('as a post-renderer refuses a chart without the controller, and prints no manifest', async () => {
    const rendering = shell(plane, `${POST_RENDER} "$IMAGE"`, {}, stringify(bystander));
    await assert.rejects(rendering, { exitCode: 1, stdout: '', stderr: /no controller to patch/ });
  });

  test('as a post-renderer refuses anything but one image', async () => {
    for (const words of ['', "''", 'a b', "'a b'", `"a'b"`, "'a|b'", "$'a\\nb'", '-a', 'a:']) {
      await assert.rejects(shell(plane, `${POST_RENDER} ${words}`), { stdout: '', stderr: /REPOSITORY:TAG/ }, words);
    }
  });

  test('works as a component, as Argo CD uses it', async () => {
    await kustomize({ components: ['controller-image'] });
    await assertImageName(PLACEHOLDER);
  });

  test("works in the form that Flux's HelmRelease takes", async () => {
    const { spec } = parse(projectFile('deploy/controller-image/flux-patch.yaml').replace(PLACEHOLDER, IMAGE));
    await kustomize(spec.postRenderers[0].kustomize);
    await assertImageName(IMAGE);
  });
});

test('the one-domain patch changes the image and the update strategy of that domain alone', async () => {
  const domain = await cluster.createDomain({ name: 'trial', namespace: 'team-a' });
  const [own, other] = await Promise.all(
    [domain.uid, 'other'].map((uid) => plane.request('POST', `${APPS}/daemonsets`, daemonSet(uid))),
  );
  await shell(plane, documented('patch daemonset'), { DOMAIN: 'trial', DOMAIN_NS: 'team-a' });

  own.spec.template.spec.containers[0].image = IMAGE;
  own.spec.updateStrategy = { type: 'OnDelete' };
  for (const { metadata, spec } of [own, other]) {
    assert.deepEqual((await plane.request('GET', `${APPS}/daemonsets/${metadata.name}`)).spec, spec);
  }
});

test('the NetworkPolicy selects daemon pods alone, and opens to them the ports on which a daemon listens', async () => {
  await shell(plane, documented('apply -f deploy/network-policy.yaml'));
  const policies = `/apis/networking.k8s.io/v1/namespaces/${DRIVER_NAMESPACE}/networkpolicies`;
  const { spec } = await plane.request('GET', `${policies}/compute-domain-daemon`);
  const domain = await cluster.createDomain();
  const pod = await domain.addPod('node-a');
  const containers = [{ name: 'plugin', image: STOCK_IMAGE }];
  await plane.request('POST', PODS, { metadata: { name: 'plugin', labels: { app: 'plugin' } }, spec: { containers } });
  await domain.untilReady(1);

  const [fromDaemons, fromPrometheus] = spec.ingress;
  for (const { matchExpressions } of [spec.podSelector, fromDaemons.from[0].podSelector]) {
    assert.deepEqual(
      matchExpressions.map(({ operator }) => operator),
      ['Exists'],
    );
    const { items } = await plane.request('GET', `${PODS}?labelSelector=${matchExpressions[0].key}`);
    assert.deepEqual(
      items.map(({ metadata }) => metadata.name),
      [pod.name],
    );
  }

  const hexAddress = Buffer.from(pod.address.split('.').map(Number).reverse()).toString('hex').toUpperCase();
  const sockets = readFileSync('/proc/net/tcp', 'utf8').matchAll(new RegExp(` ${hexAddress}:(\\w+) \\S+ 0A `, 'g'));
  const listening = new Set([...sockets].map(([, port]) => parseInt(port, 16)));
  assert.deepEqual(new Set(fromDaemons.ports.map(({ port }) => port)), listening);
  assert.deepEqual(fromPrometheus.ports, [{ protocol: 'TCP', port: Number(new URL(pod.url).port) }]);
  assert.deepEqual(spec.policyTypes, ['Ingress']);

  const ofStatic = await plane.request('GET', `${policies}/compute-domain-daemon-static`);
  assert.equal(JSON.stringify(ofStatic.spec), JSON.stringify(spec).replaceAll(DOMAIN_LABEL, STATIC_LABEL));
});

test('the pre-pull DaemonSet wants the image on every GPU node, in a pod that the strictest namespace admits', async () => {
  const gpu = { 'nvidia.com/gpu.present': 'true' };
  const taints = [{ key: 'reserved', effect: 'NoSchedule' }];
  await plane.request('POST', '/api/v1/nodes', { metadata: { name: 'gpu-plain', labels: gpu } });
  await plane.request('POST', '/api/v1/nodes', { metadata: { name: 'gpu-tainted', labels: gpu }, spec: { taints } });
  await plane.request('POST', '/api/v1/nodes', { metadata: { name: 'no-gpu' } });
  await shell(plane, documented('pre-pull.yaml | kubectl'));

  // No DaemonSet controller runs here, so the gate names the nodes that it is waiting for.
  const waiting = await shell(plane, `${documented('wait --daemonset').trim()} --timeout 3s -o json`).catch(
    (error) => error,
  );
  const { missing, excluded } = JSON.parse(waiting.stdout);
  assert.deepEqual(
    missing.flatMap(({ node }) => node ?? []),
    ['gpu-plain', 'gpu-tainted'],
  );
  assert.deepEqual(excluded, []);

  const { template } = (await plane.request('GET', `${APPS}/daemonsets/compute-domain-daemon-pre-pull`)).spec;
  assert.equal(template.spec.containers[0].image, IMAGE);
  assert.equal(template.metadata.labels[DOMAIN_LABEL], undefined);
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name: 'strict', labels } });
  const create = (spec) =>
    plane.request('POST', '/api/v1/namespaces/strict/pods', { metadata: { generateName: 'pull-' }, spec });
  await assert.rejects(create({ ...template.spec, securityContext: {} }), /violates PodSecurity/);
  await create(template.spec);
});
